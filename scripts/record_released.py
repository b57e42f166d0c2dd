"""Record what a release stores and offers in tests/formats, for later code to be held to.

    python scripts/record_released.py CHECKOUT 2 [NAME...]

CHECKOUT holds the release's source. The number ends each file's name. Never record an earlier
release's files again with a later one.
The image and the Slurm task need root, Docker and Slurm, as the tests of those do.

The packages are stand-ins of a few lines, and so is Python: a conda package whose `python` starts
the one that runs the tests. The release really resolves, builds, syncs and bundles them.
"""

import gzip
import hashlib
import io
import json
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import clock, released
from support.clusters import Cluster
from support.engines import BASE, Engine, make_root
from support.indexes import LocalIndex, links, project, sdist
from support.paths import FORMATS, STANDINS, TESTS
from support.released import PYTHON, STACK
from support.waiting import wait_for

# Runs the command, and notes each JSON list that it hashes.
NOTING = """
import hashlib, os, runpy, sys
def sha256(data=b"", *, real=hashlib.sha256, **options):
    if data[:1] == b"[":
        with open(os.environ["HASHED"], "ab") as file:
            file.write(data + b"\\n")
    return real(data, **options)
hashlib.sha256 = sha256
sys.argv = sys.argv[3:]
import envmatrix
assert envmatrix.__file__.startswith(os.environ["PYTHONPATH"]), envmatrix.__file__
runpy.run_module("envmatrix", run_name="__main__")
"""
WORK = clock.source(
    "spend(0.03 * (precision == 'fp32'))\n"
    "if precision != 'fp32' and STACK == 'slow':\n    spend(0.02)\n"
    "return 1.0"
)
WORK_WITH_LIB = clock.source("import lib\nspend(0.03 if precision == 'fp32' else lib.COST)")
HELD = clock.source("while os.path.exists('hold'):\n    time.sleep(0.05)")
TRAIN = "for _ in range(9):\n    print('0.5 s/step', flush=True)\n"
CONDA_PACKAGES = [
    ("python", PYTHON),
    ("python", "3.10.19"),
    ("cudatoolkit", "11.2.2"),
    ("cudnn", "8.1.0.77"),
]
NOT_KEPT = re.compile(
    r"venv|user|channels|hashed|\.tmp|.*/__pycache__"
    r"|home/cache/(?!built)[^/]+|home/state/(claims|logs)"
)
KEPT_EMPTY = re.compile(r"(de)?activate.*|_virtualenv.py|CACHEDIR.TAG")  # the installers' own


class Recording:
    """A working folder in which the release runs, with an index and a conda channel of its own."""

    def __init__(self, installed, folder, index):
        self.folder = folder
        self.index = index
        self.commands = {}
        self.cli = released.offline(folder)
        self.cli.prefix = (sys.executable, "-c", NOTING)
        self.cli.use_index(index.url)
        self.cli.environ["PYTHONPATH"] = str(installed)
        self.cli.environ["HASHED"] = str(folder / "hashed")
        self.cli.environ["CONDA_CHANNEL_ALIAS"] = write_channel(folder / "channels")
        self.cli.write("user/.docker/config.json", "{}")
        self.cli.environ["DOCKER_CONFIG"] = str(folder / "user" / ".docker")
        self.cli.write("hashed", "")
        self.cli.write("work.py", WORK)
        self.cli.write("with_lib.py", WORK_WITH_LIB)
        for version, cost in (("1.0", 0), ("2.0", 0.02), ("3.0", 0.02)):
            index.add("lib", version, code=f"COST = {cost}")
        index.add("old", "1.0", make=sdist)

    def run(self, line, **settings):
        return self.cli(*shlex.split(line), **settings)

    def note(self, name, line):
        """Run a command that a test is to repeat."""
        self.commands[name] = shlex.split(line)
        return self.run(line)

    def interrupt(self, name, line, after="rounds/0000.json"):
        """Press Ctrl-C once a command's run has a certain file."""
        self.commands[name] = shlex.split(line)
        runs = self.cli.home / "state" / "runs"
        earlier = set(runs.glob(f"*/{after}"))
        process = self.cli.start(*self.commands[name])
        while not set(runs.glob(f"*/{after}")) - earlier:
            assert process.poll() is None, process.communicate()
            time.sleep(0.002)
        process.send_signal(signal.SIGINT)
        said = process.communicate()
        assert process.returncode == 130, said

    def pack(self, target):
        neutral = {real: name for name, real in released.placeholders(self.folder).items()}
        neutral[self.cli.environ["PYTHONPATH"]] = "/site-packages"
        recorded = {"commands": self.commands, "digests": self._local_digests(neutral)}
        self.cli.write("recorded.json", json.dumps(recorded, indent=1))
        with (
            gzip.GzipFile(target, "wb", mtime=0) as zipped,
            tarfile.open(fileobj=zipped, mode="w") as archive,
        ):
            for path in self._kept(self.folder):
                member = tarfile.TarInfo(str(path.relative_to(self.folder)))
                member.name = released.replaced(member.name, neutral)
                member.mode = path.lstat().st_mode & 0o777
                text = ""
                if path.is_symlink():
                    member.type = tarfile.SYMTYPE
                    member.linkname = released.replaced(str(path.readlink()), neutral)
                elif path.is_dir():
                    member.type = tarfile.DIRTYPE
                elif not KEPT_EMPTY.fullmatch(path.name):
                    text = path.read_bytes().decode(errors="surrogateescape")
                    if "\0" not in text:  # a change of length would break an archive
                        text = released.replaced(text, neutral)
                check_is_neutral(member.name, text + member.linkname)
                data = text.encode(errors="surrogateescape")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))

    def _local_digests(self, neutral):
        """The digests that would be others on another machine, each with what was hashed."""
        found = {}
        for hashed in (self.folder / "hashed").read_text().splitlines():
            text = released.replaced(hashed, neutral)
            if text != hashed or any(earlier in text for earlier in found):
                found[released.digest(hashed)] = text
        return found

    def _kept(self, folder):
        for path in sorted(folder.iterdir()):
            if not NOT_KEPT.fullmatch(str(path.relative_to(self.folder))):
                yield path
                if path.is_dir() and not path.is_symlink():
                    yield from self._kept(path)


def check_is_neutral(name, text):
    own = [
        tempfile.gettempdir() + "/",
        sys.prefix,
        f"{sys.base_prefix}/",
        str(Path(sys.prefix).parent),
        "https://",
    ]
    found = [word for word in own if word in text]
    if not name.endswith((".bz2", ".whl", ".gz")):  # a short name turns up in compressed bytes
        found += re.findall(rf"\b{re.escape(platform.node())}\b", text)
    assert not found, f"{name} tells of this machine: {found}"


def write_channel(folder):
    """A conda-forge of stand-ins. Gives the address of the folder that it is in."""
    platform_folder = folder / "conda-forge" / "linux-64"
    platform_folder.mkdir(parents=True)
    packages = {}
    for name, version in CONDA_PACKAGES:
        about = {"name": name, "version": version, "build": "0_cpython", "build_number": 0}
        about |= {"depends": [], "subdir": "linux-64"}
        paths = [{"_path": f"bin/{name}", "path_type": "hardlink"}]
        files = {
            f"bin/{name}": '#!/bin/sh\nexec "$STAND_IN_PYTHON" "$@"\n',
            "info/index.json": json.dumps(about),
            "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
        }
        path = platform_folder / f"{name}-{version}-0_cpython.tar.bz2"
        with tarfile.open(path, "w:bz2") as archive:
            for member_name, text in files.items():
                member = tarfile.TarInfo(member_name)
                member.size, member.mode = len(text), 0o755
                archive.addfile(member, io.BytesIO(text.encode()))
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        packages[path.name] = about | {"sha256": sha256, "size": path.stat().st_size}
    (platform_folder / "repodata.json").write_text(json.dumps({"packages": packages}))
    (folder / "conda-forge" / "noarch").mkdir()
    (folder / "conda-forge" / "noarch" / "repodata.json").write_text('{"packages": {}}')
    return folder.as_uri()


def unfinished_run(recording):
    recording.cli.write("train.py", TRAIN)
    recording.cli.write("data/a", "")
    recording.run(f"run {STACK} --workload work.py")
    recording.run(f"pin {STACK}")
    recording.interrupt("existing", "run venv --workload work.py --rounds 2")
    recording.interrupt(
        "managed",
        f"run {STACK},lib=1.0,MY_STACK=a --with old --workload with_lib.py --rounds 2"
        " --precision bf16 --threads 1 --timeout 1m --batch-size 4",
    )
    recording.interrupt(
        "command",
        "run venv --rounds 2 --mount data:ro --mount home --pass-env MY_NAME --base debian:12"
        r" --extract '([\d.]+) s/step' --warmup 1 --samples 3 -- python train.py",
    )
    recording.interrupt(
        "bisect", "bisect --from venv --to venv,MY_STACK=slow --workload work.py --no-causes"
    )
    recording.interrupt("check", "check")
    recording.interrupt("doctor", "doctor venv --workload work.py --steps 5", after="run.json")


def resolved_stack(recording):
    recording.index.add("tensorflow", "2.9.3", requires=["lib"])
    newer = {"requires": ["lib"], "tag": "cp310-cp310-manylinux2014_x86_64"}
    recording.index.add("tensorflow", "2.23.0", **newer)
    recording.index.add("nvidia-cuda-nvcc-cu11", "11.8.89")
    for name, text in project("mine", "0.1").items():
        recording.cli.write(f"mine/{name}", text)
    recording.cli.write("requirements.txt", "old\n-c constraints.txt\n")
    recording.cli.write("constraints.txt", "lib<3\n")
    recording.cli.write("freeze.txt", "lib==1.0\nold==1.0\n")
    recording.run("pin py3.10,lib=1.0 -o base.lock")
    stacks = {
        "plain": "py3.10@2021-01-01,lib=2.0,MY_SWITCH=on -r requirements.txt -e mine",
        "cuda": "tf2.9.3,python=3.10,driver=535",
        "beyond the catalogue": "tf2.23,python=3.10",
        "amended": "base.lock,lib=2.0",
        "listing": "freeze.txt,python=3.10",
    }
    for name, stack in stacks.items():
        recording.note(name, f"pin {stack} -o now.lock")
        (recording.folder / "now.lock").rename(recording.folder / f"{name}.lock")
    recording.run("build venv,lib=2.0")


def finished_run(recording):
    ends = f"--from {STACK},lib=1.0 --to {STACK},lib=3.0"
    recording.run(f"bisect {ends} --workload with_lib.py --json")
    recording.note("run", f"run {STACK},lib=2.0 --workload work.py --precision bf16")
    recording.note("doctor", "doctor venv --workload work.py --steps 5")
    write_reports(recording)


def write_reports(recording):
    for run in (recording.cli.home / "state" / "runs").iterdir():
        recording.run(f"report {run.name} -o {run.name}.md")


def existing_environment(recording):
    ends = "--from venv,MY_SWITCH=on --to venv,MY_STACK=slow"
    recording.note("bisect", f"bisect {ends} --workload work.py")
    write_reports(recording)


def synced_folder(recording):
    recording.run(f"pin {STACK},lib=1.0 -o next.lock")
    recording.run(f"pin {STACK},lib=1.0,MY_SWITCH=on --with old")
    recording.run("sync --into synced")
    shutil.rmtree(recording.cli.home / "cache")


def bundle(recording):
    recording.run("pin py3.10,lib=1.0 --with old")
    recording.run("export envmatrix.lock --format bundle -o bundle.tar")
    shutil.rmtree(recording.cli.home)
    (recording.folder / "envmatrix.lock").unlink()


def image_recipe(recording):
    """A stack with every kind of layer, the Dockerfile that has their keys, and its files."""
    recording.index.add("tensorflow", "2.9.3", requires=["lib"])
    recording.index.add("nvidia-cuda-nvcc-cu11", "11.8.89")
    recording.run("pin tf2.9.3,python=3.10,lib=1.0,MY_SWITCH=on")
    recording.note("export", "export envmatrix.lock --format dockerfile -o image --base debian:12")
    (recording.folder / "image" / "Dockerfile").rename(recording.folder / "Dockerfile")
    for name in ("image", "home"):
        shutil.rmtree(recording.folder / name)
    shutil.copytree(recording.folder / "channels", recording.folder / "offline-channels")
    for name, files in recording.index.projects.items():
        listed = [file | {"url": file["filename"]} for file in files]
        recording.cli.write(f"offline-index/{name}/index.html", links(listed).decode())
        for filename in (file["filename"] for file in files):
            path = recording.folder / "offline-index" / name / filename
            path.write_bytes(recording.index.contents[filename])


def login(recording):
    recording.run("pin py3.10")
    (recording.folder / "shared").mkdir()
    recording.run("registry login shared")
    recording.run("registry push vision/baseline")
    recording.run("diff registry:vision/baseline py3.10")
    (recording.folder / "envmatrix.lock").unlink()
    shutil.rmtree(recording.cli.home / "cache")


def server_login(recording):
    """Its token is good only for the server whose backup is kept beside it."""
    token = recording.run("registry token create student --role writer --data served").stdout
    with released.serving(recording.cli) as address:
        recording.run(f"registry login {address}", stdin=token)
    recording.run("registry backup served.tar --data served")
    shutil.rmtree(recording.folder / "served")
    login_file = recording.cli.home / "state" / "login.json"
    login_file.write_text(login_file.read_text().replace(address, "{{server}}"))


def foreign_image(recording):
    with tempfile.TemporaryDirectory() as root:
        add_python(make_root(Path(root)))
        engine = Engine(root)
    with closing(engine):
        recording.cli.environ["DOCKER_HOST"] = engine.host
        image = f"docker:{BASE}"
        recording.run(f"bisect --from {image} --to {image},MY_STACK=slow --workload work.py")
        recording.run("pin --last-good -o image.lock")
    write_reports(recording)
    shutil.rmtree(recording.cli.home / "state" / "images", ignore_errors=True)


def add_python(root):
    """Copy the system's own Python into an image's files."""
    python = Path("/usr/bin/python3").resolve()
    library = Path("/usr/lib", python.name)
    shutil.copytree(library, root / library.relative_to("/"), ignore_dangling_symlinks=True)
    linked = subprocess.check_output(["ldd", python, *library.glob("lib-dynload/*.so")], text=True)
    for path in {*re.findall(r"(/\S+) \(0x", linked), "/usr/bin/python3"}:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])


def unfinished_on_gpu(recording):
    with tempfile.TemporaryDirectory() as libraries:
        nvml = Path(libraries, "libnvidia-ml.so.1")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", nvml, STANDINS / "nvml.c"], check=True)
        recording.cli.environ |= {"LD_LIBRARY_PATH": libraries, "CUDA_VISIBLE_DEVICES": "0"}
        recording.interrupt("run", "run venv --workload work.py --rounds 2 --device gpu")


def slurm_task(recording):
    """A command is killed, and its one job then ends with one round done and one still to do."""
    line = "run venv --workload held.py --rounds 2 --device cpu --executor slurm --max-jobs 1"
    recording.commands["run"] = shlex.split(line)
    recording.cli.write("held.py", HELD)
    hold = recording.cli.write("hold", "")
    spools = recording.cli.home / "state" / "slurm"
    with closing(Cluster()) as cluster:
        recording.cli.environ |= cluster.variables
        process = recording.cli.start(*recording.commands["run"])
        wait_for(lambda: any(spools.glob("*/taken/*")) and any(spools.glob("*/todo/[0-9]*")))
        process.kill()
        process.communicate()
        waiting = next(spools.glob("*/todo/[0-9]*"))
        aside = waiting.rename(recording.folder / "aside")  # so that the job does not take it
        hold.unlink()
        wait_for(lambda: any(spools.glob("*/done/[0-9]*")))
    aside.rename(waiting)
    shutil.rmtree(recording.cli.home / "state" / "hosts")  # under a digest of that cluster


ARCHIVES = {
    "unfinished-run": unfinished_run,
    "resolved-stack": resolved_stack,
    "finished-run": finished_run,
    "existing-environment": existing_environment,
    "synced-folder": synced_folder,
    "bundle": bundle,
    "image-recipe": image_recipe,
    "login": login,
    "server-login": server_login,
    "foreign-image": foreign_image,
    "unfinished-on-gpu": unfinished_on_gpu,
    "slurm-task": slurm_task,
}


def install(checkout, folder):
    """Lay a release out as in its wheel, or it would read the catalogue of today's checkout."""
    shutil.copytree(checkout / "envmatrix", folder / "envmatrix")
    for name in ("matrices", "images"):
        shutil.copytree(checkout / name, folder / "envmatrix" / name)


def record(installed, name, number):
    if name == "surface":
        with (FORMATS / f"surface-{number}.json").open("w") as file:
            environ = os.environ | {"PYTHONPATH": f"{installed}:{TESTS}:{Path(__file__).parent}"}
            command = [sys.executable, "-m", "support.surface"]
            subprocess.run(command, env=environ, cwd=installed, stdout=file, check=True)
        return
    with tempfile.TemporaryDirectory() as folder, LocalIndex() as index:
        recording = Recording(installed, Path(folder).resolve(), index)
        ARCHIVES[name](recording)
        recording.pack(FORMATS / f"{name}-{number}.tar.gz")


def main(checkout, number, *names):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or a background job ignores Ctrl-C
    with tempfile.TemporaryDirectory() as installed:
        install(Path(checkout), Path(installed))
        for name in names or [*ARCHIVES, "surface"]:
            record(Path(installed), name, number)


if __name__ == "__main__":
    main(*sys.argv[1:])
