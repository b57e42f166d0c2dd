"""A conda channel on loopback, behind a token, serving real packages that are made here."""

import datetime
import hashlib
import io
import json
import platform
import shlex
import sys
import tarfile
from pathlib import Path

PYTHON = platform.python_version()
SERIES = PYTHON.rpartition(".")[0]
TOKEN = "tk-4f9a7c21-s3cr3t"
PLACEHOLDER = "/opt/anaconda1anaconda2anaconda3"
"""In a file's text, this becomes the prefix that the package is installed in."""

_ACTIVATE = "echo noise\n[[ -d $CONDA_PREFIX ]] && export TOOL_MODE=on\n"  # it needs bash


def archive(index, files):
    """A package in the older format, which is a plain tar file."""
    paths = []
    for path, text in files.items():
        data = text.encode()
        entry = {"_path": path, "path_type": "hardlink", "size_in_bytes": len(data)}
        entry["sha256"] = hashlib.sha256(data).hexdigest()
        if PLACEHOLDER in text:
            entry |= {"prefix_placeholder": PLACEHOLDER, "file_mode": "text"}
        paths.append(entry)
    info = {
        "info/index.json": json.dumps(index),
        "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as tar:
        for path, text in (info | files).items():
            member = tarfile.TarInfo(path)
            member.size = len(text.encode())
            member.mode = 0o755 if path.startswith("bin/") else 0o644
            tar.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def module(project, version, code=""):
    """The files of a package that installs a Python project."""
    metadata = f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n"
    return {
        f"site-packages/{project}/__init__.py": f"__version__ = {version!r}\nBY = 'conda'\n{code}",
        f"site-packages/{project}-{version}.dist-info/METADATA": metadata,
        f"site-packages/{project}-{version}.dist-info/INSTALLER": "conda",
    }


class LocalChannel:
    """A channel is served by a LocalIndex, at an address that holds a token."""

    def __init__(self, server, name="lab"):
        self._server = server
        self._path = f"/t/{TOKEN}/{name}"
        self._listed = {"linux-64": {}, "noarch": {}}
        self.url = server.root + self._path
        self._publish()

    def add(self, name, version, build="h_0", *, files=None, depends=(), date="2020-01-01"):
        """Gives the package's address."""
        files = files or {}
        is_python = any(path.startswith("site-packages/") for path in files)
        subdir = "noarch" if is_python else "linux-64"
        index = {
            "name": name,
            "version": version,
            "build": build,
            "build_number": int(build.rpartition("_")[2]),
            "subdir": subdir,
            "depends": [*depends, "python"] if is_python else list(depends),
            "timestamp": int(datetime.datetime.fromisoformat(f"{date}T12:00").timestamp() * 1000),
        }
        if is_python:
            index["noarch"] = "python"
        data = archive(index, files)
        filename = f"{name}-{version}-{build}.tar.bz2"
        hashes = {"sha256": hashlib.sha256(data).hexdigest(), "md5": hashlib.md5(data).hexdigest()}
        self._listed[subdir][filename] = index | hashes | {"size": len(data)}
        self._server.contents[f"{self._path}/{subdir}/{filename}"] = data
        self._publish()
        return f"{self.url}/{subdir}/{filename}"

    def unlist(self, stem, *, keep_file):
        for subdir, listed in self._listed.items():
            if listed.pop(f"{stem}.tar.bz2", None) and not keep_file:
                del self._server.contents[f"{self._path}/{subdir}/{stem}.tar.bz2"]
        self._publish()

    def _publish(self):
        for subdir, listed in self._listed.items():
            page = json.dumps({"info": {"subdir": subdir}, "packages": listed})
            self._server.contents[f"{self._path}/{subdir}/repodata.json"] = page.encode()

    def add_usual(self):
        """A library in three builds, a program that needs it, and a Python project in two."""
        self.add("libspeed", "1.0", "fast_0", files={"lib/speed.txt": "0"})
        self.add("libspeed", "1.0", "slow_1", files={"lib/speed.txt": "0.02"}, date="2021-01-01")
        self.add("libspeed", "2.0", files={"lib/speed.txt": "0.02"}, date="2022-01-01")
        tool = {
            "bin/tool": f'#!/bin/sh\necho "$TOOL_MODE $(cat "{PLACEHOLDER}/lib/speed.txt")"\n',
            "bin/.tool-post-link.sh": 'echo "$PKG_NAME" > "$PREFIX/linked.txt"\n',
            "etc/conda/activate.d/tool.sh": _ACTIVATE,
        }
        self.add("tool", "1.0", files=tool, depends=["libspeed"])
        self.add("py-lib", "1.0", "py_0", files=module("lib", "1.0"))
        self.add("py-lib", "2.0", "py_0", files=module("lib", "2.0"), date="2022-01-01")

    def add_python(self):
        """A Python of a few bytes, which makes its prefix a virtualenv of the running one."""
        real = Path(sys.executable).resolve()
        files = {
            "bin/python": f'#!/bin/bash\nexec -a "$0" {shlex.quote(str(real))} "$@"\n',
            "pyvenv.cfg": f"home = {real.parent}\ninclude-system-site-packages = false\n",
            f"lib/python{SERIES}/site-packages/README.txt": "",
        }
        self.add("libz", "1.0")
        self.add("python", PYTHON, "cpython_0", files=files, depends=["libz"])

    def settings(self, conda_forge="conda-forge"):
        """A .condarc. `defaults` is this channel too, so that no test asks a public one."""
        return f"channels: ['{conda_forge}', '{self.url}']\ndefault_channels: ['{self.url}']\n"
