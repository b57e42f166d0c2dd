"""The files that a release stored, unpacked as if it had stored them on this machine.

scripts/record_released.py makes each archive from a working folder with a home in it. What was
true only of the recording machine is a placeholder there, such as {{folder}} or {{node}}.

Some names are digests of such facts: a run's identity, and the keys of the resolution cache. So
an archive's recorded.json holds the very text that the release hashed for each. Unpacking fills
that text in and hashes it again, which gives the name that the release would have chosen here.
"""

import hashlib
import json
import platform
import re
import sys
import tarfile
import venv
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
    """The command, in a folder with an empty environment `venv`. No index or engine is there."""
    cli = Cli(folder / "home", folder)
    cli.use_index((folder / "no-index").as_uri())
    cli.environ |= {
        "HOME": str(folder / "user"),
        "CONDA_CHANNEL_ALIAS": (folder / "no-channels").as_uri(),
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
                text = archive.extractfile(member).read().decode(errors="surrogateescape")
                path.write_bytes(replaced(text, replacements).encode(errors="surrogateescape"))
                path.chmod(member.mode)
    return json.loads(replaced(recorded, replacements))["commands"]


def address_of(server):
    """Where a `registry serve` that has just been started listens."""
    for line in server.stderr:
        if found := re.search(r"http://\S+", line):
            return found[0]
    raise AssertionError("the server did not start")
