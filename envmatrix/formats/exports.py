"""A lock in the forms that other tools install."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w
import yaml

from envmatrix.formats import pins
from envmatrix.model import versions
from envmatrix.model.address import Address
from envmatrix.model.lock import Device, LockedFile, ManagedLock, Source

_PATH_LISTS = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH")


def requirements(lock: ManagedLock, device: Device, folder: Path) -> str:
    """One line without a hash would make pip refuse them all, so such lines are comments."""
    hashed = [file.requirement for file in lock.files(device) if file.kind != "conda"]
    hashed += (_line(s, folder) for s in lock.sources if Address.parse(s.location).sha256)
    later = [_line(s, folder) for s in lock.sources if not Address.parse(s.location).sha256]
    return _comments(
        f"For Python {versions.series(lock.python)} on Linux x86-64: pip install --no-deps -r FILE",
        *left_out(lock, device, "requirements"),
        *(["These have no hash, so install them afterwards, with --no-deps:"] if later else []),
        *later,
    ) + "".join(f"{line}\n" for line in hashed)


def pylock(
    lock: ManagedLock, device: Device, folder: Path, address: Callable[[LockedFile], str]
) -> str:
    """PEP 751. Unlike a pin, it must say where each file is."""
    packages = [_source(source, folder) for source in lock.sources]
    for file in lock.files(device):
        if file.kind != "conda":
            entry = {"name": file.filename, "url": address(file), "hashes": {"sha256": file.sha256}}
            files = {"wheels": [entry]} if file.kind == "wheel" else {"sdist": entry}
            packages.append({"name": file.name, "version": file.version, **files})
    document = {
        "lock-version": "1.0",
        "environments": ["sys_platform == 'linux' and platform_machine == 'x86_64'"],
        "requires-python": f"=={versions.series(lock.python)}.*",
        "created-by": "envmatrix",
        "packages": sorted(packages, key=lambda package: package["name"]),
    }
    return _comments(*left_out(lock, device, "pylock")) + tomli_w.dumps(document)


def conda(lock: ManagedLock, device: Device, folder: Path) -> str:
    files = lock.all_files(device)
    wheels = [file for file in files if file.kind != "conda"]
    # pip takes hashes for every line, or for none.
    pip = [f"{f.name}=={f.version}" if lock.sources else f.requirement for f in wheels]
    pip += (_line(source, folder) for source in lock.sources)
    document = {
        "name": re.sub(r"[^\w.]+", "-", f"{lock.framework or 'py'}{lock.version or lock.python}"),
        "channels": ["conda-forge", "nodefaults"],
        "dependencies": [
            *(file.requirement for file in files if file.kind == "conda"),
            *(["pip", {"pip": pip}] if pip else []),
        ],
        **({"variables": dict(lock.variables)} if lock.variables else {}),
    }
    return _comments(*left_out(lock, device, "conda")) + yaml.safe_dump(
        document, sort_keys=False, width=1000
    )


def module(title: str, variables: Mapping[str, str]) -> str:
    """A module file for Lmod."""
    lines = [f"whatis({_lua(title)})", 'family("envmatrix")']
    for name, value in sorted(variables.items()):
        verb = "prepend_path" if name in _PATH_LISTS else "setenv"
        lines.append(f"{verb}({_lua(name)}, {_lua(value)})")
    return "".join(f"{line}\n" for line in lines)


def left_out(lock: ManagedLock, device: Device, form: str) -> list[str]:
    """What the user must see to, since the form cannot say it."""
    said = []
    cuda = [file for file in lock.files(device) if file not in lock.files("cpu")]
    if form != "conda" and (from_conda := [f.requirement for f in cuda if f.kind == "conda"]):
        said.append(f"A GPU also needs these from conda-forge: {' '.join(from_conda)}")
    if cuda:
        said.append("For a GPU, put the CUDA libraries on LD_LIBRARY_PATH; `sync --into` does so.")
    if form != "conda" and lock.variables:
        said.append(f"Set these variables as the pin does: {', '.join(dict(lock.variables))}")
    return said


def _comments(*lines: str) -> str:
    return "".join(f"# {' '.join(line.splitlines())}\n" for line in lines)


def _place(address: Address, folder: Path) -> dict[str, str]:
    way = address.path and not address.vcs and pins.relative(address.path, folder)
    return {"path": way} if way else {"url": address.url}


def _line(source: Source, folder: Path) -> str:
    way = _place(Address.parse(source.location), folder).get("path", "")
    is_plain = source.editable and re.fullmatch(r"[\w./-]+", way)
    return f"-e ./{way}" if is_plain else source.requirement


def _source(source: Source, folder: Path) -> dict[str, Any]:
    address = Address.parse(source.location)
    table: dict[str, Any] = _place(address, folder)
    if address.vcs:
        kind, table = "vcs", {"type": address.vcs, **table, "commit-id": address.commit}
    elif address.sha256:
        kind, table = "archive", table | {"hashes": {"sha256": address.sha256}}
    else:
        kind, table = (
            "directory",
            {"path": table.get("path", str(address.path)), "editable": source.editable},
        )
    if address.subdirectory:
        table["subdirectory"] = address.subdirectory
    return {"name": source.name, kind: table}


def _lua(text: Iterable[str]) -> str:
    return '"' + "".join(f"\\{ord(c):03}" if c in '"\\' or c < " " else c for c in text) + '"'
