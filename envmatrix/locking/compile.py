"""One resolution by uv, and its answer as locked files."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import tomli
from packaging import tags
from packaging.utils import parse_wheel_filename

from envmatrix.errors import BuildFailed
from envmatrix.locking.settings import local_path
from envmatrix.locking.supply import Supply
from envmatrix.locking.uv import GLIBC
from envmatrix.model import versions
from envmatrix.model.address import Address
from envmatrix.model.lock import LockedFile, Source
from envmatrix.model.secrets import redact
from envmatrix.store import records

# Oldest first: of several wheels, the one that runs on the most hosts is locked.
_PLATFORMS = [
    *("manylinux1_x86_64", "manylinux2010_x86_64", "manylinux2014_x86_64"),
    *(f"manylinux_2_{minor}_x86_64" for minor in range(5, GLIBC + 1)),
    "linux_x86_64",
]


@dataclass(frozen=True)
class Question:
    what: str
    python: str
    interpreter: str | Path
    requirements: Sequence[str]
    constraints: Sequence[str] = ()
    overrides: Sequence[str] = ()
    excludes: Sequence[str] = ()
    preferences: Sequence[str] = ()
    date: datetime.date | None = None
    undated: Sequence[str] = ()  # packages that may be newer than the date
    flags: Sequence[str] = ()


@dataclass(frozen=True)
class Answer:
    files: tuple[LockedFile, ...]
    sources: tuple[Source, ...] = ()

    @property
    def versions(self) -> dict[str, str]:
        return {file.name: file.version for file in self.files}


def ask(supply: Supply, question: Question) -> Answer:
    if not question.requirements:
        return Answer(())
    with supply.uv.scratch() as folder:
        arguments = [*supply.uv.target(question.python, question.interpreter), *question.flags]
        for option in ("constraints", "overrides", "excludes"):
            if lines := getattr(question, option):
                arguments += [f"--{option}", _listed(folder / f"{option}.txt", lines)]
        if question.date:
            arguments += ["--exclude-newer", f"{question.date}T23:59:59Z"]
            arguments += [f"--exclude-newer-package={name}=false" for name in question.undated]
        command = ["pip", "compile", _listed(folder / "in.txt", question.requirements), *arguments]
        if question.preferences:
            # uv keeps what an earlier output has, where it can. That output then pins the lock.
            earlier = _listed(folder / "out.txt", question.preferences)
            supply.uv.run(f"resolve {question.what}", *command, "-o", earlier)
            command += ["--constraints", earlier]
        output = supply.uv.run(
            f"resolve {question.what}", *command, "--format", "pylock.toml", "--generate-hashes"
        )
    return _read(supply, tomli.loads(output).get("packages", []), question.python)


def _listed(path: Path, lines: Sequence[str]) -> str:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path.as_uri() if " " in str(path) and path.name != "out.txt" else str(path)


def _read(supply: Supply, packages: list[dict[str, Any]], python: str) -> Answer:
    sources = [_source(p) for p in packages if p.keys() & {"vcs", "archive", "directory"}]
    named = {source.name for source in sources}
    chosen = dict(_choose(p, python) for p in packages if p["name"] not in named)

    def sized(file: LockedFile) -> LockedFile:
        return file if file.size else replace(file, size=supply.index.size(chosen[file]))

    with ThreadPoolExecutor(8) as pool:
        return Answer(tuple(sorted(pool.map(sized, chosen))), tuple(sorted(sources)))


def rank(wheel: str, python: str) -> int | None:
    """A wheel's place among those that fit a Python on Linux, or None if it does not fit."""
    ranks = _tag_ranks(versions.numbers(python)[:2])
    try:
        return min(ranks[tag] for tag in parse_wheel_filename(wheel)[3] if tag in ranks)
    except ValueError:
        return None


def _choose(package: dict[str, Any], python: str) -> tuple[LockedFile, str]:
    """The one file of a package to lock, and where it is today."""
    usable = [
        (place, _filename(wheel), wheel)
        for wheel in package.get("wheels", ())
        if (place := rank(_filename(wheel), python)) is not None
    ]
    file = min(usable, key=lambda item: item[:2])[2] if usable else package.get("sdist")
    if not file:
        raise BuildFailed(f"{package['name']} {package['version']} has no file for this platform")
    sha256 = file.get("hashes", {}).get("sha256")
    if not sha256 and (path := local_path(_address(file))):
        sha256 = records.sha256(path)
    if not sha256:
        raise BuildFailed(f"the package index gives no SHA-256 hash for {_filename(file)}")
    locked = LockedFile(
        package["name"],
        package["version"],
        "wheel" if usable else "sdist",
        _filename(file),
        sha256,
        file.get("size", 0),
    )
    return locked, _address(file)


def _source(package: dict[str, Any]) -> Source:
    place = package.get("vcs") or package.get("archive") or package["directory"]
    address = Address(
        (place.get("url") or Path(place["path"]).as_uri()).partition("#")[0],
        place.get("type"),
        place.get("commit-id"),
        place.get("subdirectory"),
        place.get("hashes", {}).get("sha256"),
    )
    return Source(package["name"], package.get("version", ""), redact(str(address)))


def _address(file: dict[str, Any]) -> str:
    return str(file.get("url") or file["path"])


def _filename(file: dict[str, Any]) -> str:
    return str(file.get("name") or unquote(urlsplit(_address(file)).path).rpartition("/")[2])


@cache
def _tag_ranks(python: tuple[int, ...]) -> dict[tags.Tag, int]:
    interpreter = f"cp{python[0]}{python[1]}"
    abi = interpreter + ("m" if python < (3, 8) else "")
    ordered = [
        *tags.cpython_tags(python, [abi], _PLATFORMS),
        *tags.compatible_tags(python, interpreter, _PLATFORMS),
    ]
    return {tag: rank for rank, tag in reversed(list(enumerate(ordered)))}
