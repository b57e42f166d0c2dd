"""Set-up and fixtures for all the tests. None needs a service or the network."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile

import pytest
from hypothesis import settings
from support import clock
from support.cli import Cli
from support.host import CORES
from support.networks import User

# A shell starts its background jobs with Ctrl-C ignored, and the commands under test inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150)
settings.load_profile("seeded")


def pytest_configure(config):
    """Rounds on the same cores wait for each other, so each process gets cores of its own."""
    if worker := getattr(config, "workerinput", None):
        own = CORES[int(worker["workerid"][2:]) :: worker["workercount"]]
        os.sched_setaffinity(0, own or CORES)
    elif "ENVMATRIX_TEST_HOME" not in os.environ:
        os.environ["ENVMATRIX_TEST_HOME"] = folder = tempfile.mkdtemp(prefix="envmatrix-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder))


@pytest.fixture(scope="session", autouse=True)
def own_docker_config(tmp_path_factory):
    """Docker's SDK runs every credential helper that the machine's configuration names."""
    folder = tmp_path_factory.mktemp("docker-config")
    (folder / "config.json").write_text("{}")  # without this file, it falls back on ~/.docker
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCKER_CONFIG", str(folder))
        yield


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """Emptied after each test. It keeps its path, since a built Python cannot be moved."""
    return tmp_path_factory.mktemp("homes") / "a home, é"


@pytest.fixture
def cli(tmp_path, home):
    yield Cli(home, tmp_path)
    shutil.rmtree(home, ignore_errors=True)


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """An existing environment with nothing in it, for workloads that need no framework."""
    folder = tmp_path_factory.mktemp("plain") / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return str(folder)


@pytest.fixture
def workload(cli):
    def write(body):
        cli.write("work.py", clock.source(body))
        return "--workload", "work.py"

    return write


@pytest.fixture
def stacks(plain):
    return [f"{plain},MY_STACK={name}" for name in "abc"]


@pytest.fixture
def ends(stacks):
    return "--from", stacks[0], "--to", stacks[1]


@pytest.fixture
def here(cli, monkeypatch):
    """This process, as it is set up for `cli`."""
    monkeypatch.chdir(cli.folder)
    for name in os.environ.keys() - cli.environ:
        monkeypatch.delenv(name)
    for name, value in cli.environ.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def user(tmp_path, monkeypatch):
    return User(tmp_path, monkeypatch)
