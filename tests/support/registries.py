"""Real registries: a shared folder, and the server on SQLite or on a PostgreSQL of our own."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from envmatrix.model.progress import Silent
from envmatrix.model.registry import Caller, Flagging, Member, Push
from envmatrix.registry.connection import connection
from envmatrix.registry.rules import RegistryRules
from envmatrix.server import backup
from envmatrix.server.database import Database
from envmatrix.server.storage import DatabaseStorage
from envmatrix.server.tokens import TokenStore
from support.cli import Cli
from support.host import unavailable

DATABASES = ["sqlite", "postgresql"]
KINDS = ["folder", *DATABASES]
DATA = b"a wheel"
SHA256 = hashlib.sha256(DATA).hexdigest()
WHEEL = Member("lib-1.0-py3-none-any.whl", SHA256, len(DATA))


PIN = """# An envmatrix pin.
format = 1
framework = "tensorflow"
version = "{version}"
python = "3.10.19"
cuda = "11.2.2"
cudnn = "{cudnn}"
minimum_driver = "450.80.02"
{more}
[packages.{package}]
version = "1.0"
file = "lib-1.0-py3-none-any.whl"
sha256 = "{sha256}"
[python_files.python]
version = "3.10.19"
file = "linux-64/python-3.10.19-h0.conda"
sha256 = "{zeros}"
[end]
"""


def pin(version="2.10.1", cudnn="8.1.0.77", package="lib", more="", sha256="1" * 64):
    """The text of a pin with one package. `more` is further TOML."""
    return PIN.format(
        version=version, cudnn=cudnn, package=package, more=more, sha256=sha256, zeros="0" * 64
    )


def from_git(commit):
    """The `more` of a pin that has a package from a repository."""
    address = 'url = "https://example.org/tool"\nvcs = "git"'
    return f'[sources.tool]\nversion = "1.0"\n{address}\ncommit = "{commit}"'


def push(registry, name, note="", files=(), **different):
    return registry.push(name, Push(pin(**different), note, files))


def run(version, hardware, speedup, rounds=3, driver="535.1", package="lib", **more):
    """The document of a run of the stack that `pin` gives. With no `speedup`, it failed."""
    stack = {
        "name": f"tf{version}",
        "framework": "tensorflow",
        "version": version,
        "python": "3.10.19",
        "cuda": "11.2.2",
        "cudnn": "8.1.0.77",
        "packages": {package: "1.0"},
    }
    result = {"stack": stack["name"], "workload": "conv", "precision": "fp16", "rounds": rounds}
    if speedup:
        result |= {
            "seconds": 0.01,
            "speedup": speedup,
            "speedup_interval": [speedup * 0.9, speedup * 1.1],
        }
    else:
        result |= {"failure": {"kind": "error", "reason": "ValueError"}}
    host = {
        "cpu": "A CPU",
        "cores": 2,
        "kernel": "6.1",
        "libc": "2.36",
        "gpu": hardware,
        "driver": driver,
    }
    head = {"format": 1, "run": "r", "command": f"run tf{version}", "answer": "Measured 1 stack."}
    return head | {"host": host, "precision": "fp16", "stacks": [stack], "results": [result]} | more


def run_of(version, hardware, speedup, **more):
    """As `run`, but of one version's very stack, as this release records it."""
    document = run(version.stack.version, hardware, speedup, **more)
    stack = version.stack
    document["stacks"][0] |= {"packages": stack.packages, "checksum": stack.checksum}
    return document


class Postgres:
    """A PostgreSQL server of the tests' own, which listens only on a socket in its folder."""

    def __init__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        if not found:
            unavailable("these tests need Debian's postgresql")
        self._programs = found[-1].parent
        self._folder = Path(tempfile.mkdtemp())
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--no-sync", "--auth=trust", "-U", "lab", "-E", "UTF8", "data")
        options = f"-k {self._folder} -c listen_addresses=''"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def database(self):
        name = f"d{os.urandom(4).hex()}"
        self._run("createdb", "-h", self._folder, "-U", "lab", name)
        return f"postgresql://lab@/{name}?host={self._folder}"

    def close(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(
            command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL
        )


class LabRegistry:
    """A real registry of one `kind`: a folder, or a server on sqlite or postgresql.

    A server's `host` is the command on the machine that serves, and `token` is its admin's.
    """

    def __init__(self, kind, folder, request, *options, start=True):
        self.kind = kind
        self.folder = folder / "the data, é"
        self.folder.mkdir()
        self.address = str(self.folder)
        self.token = None
        self.process = None
        if kind == "folder":
            return
        self.url = request.getfixturevalue("postgres").database() if kind == "postgresql" else None
        self.host = Cli(folder / "home", folder)
        self.host.environ["ENVMATRIX_DATA"] = str(self.folder)
        self.host.environ["ENVMATRIX_DATABASE"] = self.url or ""
        self.database = Database(self.url, self.folder)
        self._options = options
        self._port = 0
        if start:
            self.start()

    def start(self):
        self.process = self.host.start("registry", "serve", "--port", self._port, *self._options)
        self.log = ""
        while "Serving" not in self.log:
            line = self.process.stderr.readline()
            assert line, self.log
            self.log += line
        self.address = line.split()[-1]
        self._port = self.address.rpartition(":")[2]
        if "only this once" in self.log:
            self.token = self.process.stdout.readline().strip()

    @property
    def variables(self):
        return {"ENVMATRIX_REGISTRY": self.address, "ENVMATRIX_TOKEN": self.token or ""}

    def open(self, token=None):
        return connection(self.address, token or self.token).open(Silent())

    def token_for(self, role, *groups):
        return TokenStore(self.database).create(role, role, groups)

    def kill(self):
        self.process.kill()
        _, log = self.process.communicate()
        assert "Traceback" not in log, log

    def close(self):
        if self.kind != "folder":
            self.database.close()
            if self.process and self.process.returncode is None:
                self.kill()


@contextmanager
def in_process(kind, folder, request):
    """The rules on a storage of one `kind`, with no server in between. It may hold old records."""
    if kind == "folder":
        folder.mkdir(exist_ok=True)
        yield connection(str(folder), None).open(Silent())
        return
    url = request.getfixturevalue("postgres").database() if kind == "postgresql" else None
    with closing(Database(url, folder)) as database:
        if (folder / "backup.tar").exists():
            backup.restore(database, folder / "backup.tar")
        database.migrate()
        yield RegistryRules(DatabaseStorage(database), database.files, Caller("ann", "admin"))


def references(registry, search):
    return [version.reference for version in registry.versions(search).versions]


def registry_json(cli, *arguments, **settings):
    return json.loads(cli("registry", *arguments, "--json", **settings).stdout)


def fill(registry, group, text="A note"):
    """Add a file, two versions, a tag, a run and a flag. Returns the run's id and the flag's."""
    registry.add_file(SHA256, io.BytesIO(DATA))
    push(registry, f"{group}/base", text, (WHEEL,), sha256=SHA256, package=group)
    push(registry, f"{group}/base", text, version="2.11.1", package=group)
    registry.tag(f"{group}/base", "stable", 1)
    pushed = registry.add_run(group, run("2.10.1", f"GPU {text}", 2.0, package=group, answer=text))
    flag = registry.flag(Flagging(f"{group}/base@1", reason=text, use=text, run=pushed.id))
    return pushed.id, flag.id
