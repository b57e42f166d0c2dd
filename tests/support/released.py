"""The files that a release stored, unpacked as if it had stored them on this machine.

scripts/record_released.py makes each archive from a working folder with a home in it. What was
true only of the recording machine is a placeholder there, such as {{folder}} or {{node}}.

Some names are digests of such facts: a run's identity, and the keys of the resolution cache. So
an archive's recorded.json holds the very text that the release hashed for each. Unpacking fills
that text in and hashes it again, which gives the name that the release would have chosen here.
"""

import hashlib
import json
import os
import platform
import re
import sys
import tarfile
import time
import venv
from contextlib import contextmanager
from pathlib import Path

from support.cli import Cli
from support.paths import FORMATS

INTERPRETER = Path(sys._base_executable).resolve()
PYTHON = platform.python_version()
STACK = f"py{PYTHON}"  # its Python is a stand-in from a conda channel, which starts INTERPRETER


def placeholders(folder):
    """What each placeholder stands for on this machine."""
    cpu = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return {
        "{{folder}}": str(folder),
        "{{interpreter}}": str(INTERPRETER),
        "{{interpreter folder}}": str(INTERPRETER.parent),
        "{{python}}": PYTHON,
        "python{{series}}": f"python3.{sys.version_info.minor}",
        '"{{node}}"': json.dumps(platform.node()),
        "{{cpu}}": cpu[1],
        "{{kernel}}": platform.release(),
    }


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def replaced(text, replacements):
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


def offline(folder):
    """The command, in a folder with an empty environment `venv`.

    It has no container engine, and no index or channel unless an archive brings one.
    """
    cli = Cli(folder / "home", folder)
    cli.use_index((folder / "offline-index").as_uri())
    cli.environ |= {
        "HOME": str(folder / "user"),
        "CONDA_CHANNEL_ALIAS": (folder / "offline-channels").as_uri(),
        "DOCKER_HOST": f"unix://{folder}/no-engine",
        "CUDA_VISIBLE_DEVICES": "",
        "STAND_IN_PYTHON": str(INTERPRETER),
        "MY_NAME": "1",
    }
    cli.environ.pop("PYTHONPATH", None)  # it would add packages to `venv`
    venv.create(folder / "venv", symlinks=True)
    return cli


def unpack(name, folder):
    """Fill a folder from an archive. Gives the commands that the recording noted, by name."""
    with tarfile.open(FORMATS / f"{name}.tar.gz") as archive:
        now = time.time()
        replacements = placeholders(folder)
        recorded = archive.extractfile("recorded.json").read().decode()
        for old, text in json.loads(recorded)["digests"].items():
            replacements[old] = digest(replaced(text, replacements))
        for member in archive:
            path = folder / replaced(member.name, replacements)
            path.parent.mkdir(parents=True, exist_ok=True)
            if member.isdir():
                path.mkdir(exist_ok=True)
            elif member.issym():
                path.symlink_to(replaced(member.linkname, replacements))
            else:
                data = archive.extractfile(member).read()
                if b"\0" not in data:
                    data = replaced(data.decode(), replacements).encode()
                path.write_bytes(data)
                path.chmod(member.mode)
            # A file that is newer than its folder's marker would count as edited.
            os.utime(path, (now, now), follow_symlinks=False)
    return json.loads(replaced(recorded, replacements))["commands"]


def run_folders(cli):
    return sorted((cli.home / "state" / "runs").iterdir())


def read_json(path):
    return json.loads(path.read_text())


def key_paths(value, place=""):
    """Every key of a JSON value, as in `.stacks[].name`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{place}.{key}"
            yield from key_paths(item, f"{place}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{place}[]")


def check_resumes(cli, command):
    """The command finishes a run that was there, and keeps each round that it had."""
    folders = run_folders(cli)
    unfinished = [path for path in folders if not read_json(path / "run.json")["answer"]]
    rounds = {path: path.read_bytes() for run in folders for path in run.glob("rounds/*.json")}
    cli(*command)
    assert run_folders(cli) == folders, "the run's identity has changed"
    (resumed,) = (path for path in unfinished if read_json(path / "run.json")["answer"])
    assert {path: path.read_bytes() for path in rounds} == rounds
    if "--rounds" in command:  # of its two, the release measured the first
        assert len(list(resumed.glob("rounds/*.json"))) == 2


@contextmanager
def serving(cli):
    """Gives the address of a registry server whose data is in the folder `served`."""
    server = cli.start("registry", "serve", "--data", "served", "--port", "0")
    try:
        addresses = (re.search(r"http://\S+", line) for line in server.stderr)
        found = next(filter(None, addresses), None)
        assert found, "the server did not start"
        yield found[0]
    finally:
        server.terminate()
        server.communicate()
