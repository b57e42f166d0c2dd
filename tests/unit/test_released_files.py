"""What the first release stored keeps working. Only the command and the files are looked at."""

import json

import pytest
import tomli
from support import released
from support.released import STACK


@pytest.fixture
def cli(tmp_path):
    return released.offline(tmp_path)


def run_folders(cli):
    return sorted((cli.home / "state" / "runs").iterdir())


def finished(cli):
    folders = run_folders(cli)
    return [path for path in folders if json.loads((path / "run.json").read_text())["answer"]]


def read_pin(path):
    return tomli.loads(path.read_text())


@pytest.mark.parametrize("name", ["existing", "managed", "command", "bisect", "check", "doctor"])
def test_the_same_command_resumes_an_unfinished_run(cli, name):
    command = released.unpack("unfinished-run-1", cli.folder)[name]
    before, finished_before = run_folders(cli), finished(cli)
    cli(*command)
    assert run_folders(cli) == before, "the run's identity has changed"
    (resumed,) = set(finished(cli)) - set(finished_before)
    if "--rounds" in command:  # of its two, the release measured the first
        assert len(list(resumed.glob("rounds/*.json"))) == 2


@pytest.mark.parametrize("name", ["plain", "cuda", "beyond the catalogue", "amended"])
def test_a_resolved_stack_needs_no_index(cli, name):
    cli(*released.unpack("resolved-stack-1", cli.folder)[name])
    assert read_pin(cli.folder / "now.lock") == read_pin(cli.folder / f"{name}.lock")


def test_packages_laid_over_an_existing_environment_need_no_index(cli):
    released.unpack("resolved-stack-1", cli.folder)
    assert cli.python("venv,lib=2.0", "import lib; print(lib.__version__)") == "2.0"


def test_a_built_environment_is_found_under_its_key(cli):
    released.unpack("finished-run-1", cli.folder)
    built = sorted((cli.home / "cache" / "built").iterdir())
    assert cli.python(f"{STACK},lib=3.0", "import lib; print(lib.__version__)") == "3.0"
    assert sorted((cli.home / "cache" / "built").iterdir()) == built


@pytest.mark.parametrize("archive", ["finished-run-1", "existing-environment-1"])
@pytest.mark.parametrize("page", ["report.md", "report.html"])
def test_a_finished_run_can_be_reported(cli, archive, page):
    released.unpack(archive, cli.folder)
    for folder in run_folders(cli):
        assert cli.json("report", folder.name, "-o", page)["run"] == folder.name
        answer = json.loads((folder / "run.json").read_text())["answer"]
        assert answer
        assert "work.py" in (text := (cli.folder / page).read_text()) or "with_lib.py" in text
