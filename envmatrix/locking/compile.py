"""One resolution by uv, and its answer as locked files."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import tomli
from packaging import tags
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from envmatrix.errors import BuildFailed
from envmatrix.model import versions
from envmatrix.model.address import Address
from envmatrix.model.lock import LockedFile, Source
from envmatrix.model.secrets import redact
from envmatrix.sources.package_sources import PackageSources
from envmatrix.sources.uv import GLIBC
from envmatrix.sources.waiting import in_threads
from envmatrix.stacks.names import canonical

Package = dict[str, Any]
"""One entry of the pylock.toml that uv writes."""

_REQUIREMENT = re.compile(r"\s*(?P<name>[\w.-]+)\s*(?:\[.*?\])?\s*(?P<address>@)?")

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
    undated: tuple[str, ...] = ()  # packages that could not be held to the date, for lack of one

    @property
    def versions(self) -> dict[str, str]:
        return {file.name: file.version for file in self.files}


def ask(package_sources: PackageSources, question: Question) -> Answer:
    if not question.requirements:
        return Answer(())
    index = package_sources.index
    _vet(package_sources, question.requirements)
    packages = _compile(package_sources, question)
    while too_late := _too_late(package_sources, question, packages):
        question = replace(question, constraints=[*question.constraints, *too_late])
        packages = _compile(package_sources, question)
    index.check_dependencies([package["name"] for package in packages if _is_listed(package)])
    undated = [
        package["name"]
        for package in _unchecked(package_sources, question, packages)
        if not index.has_date(package["name"], package["version"])
    ]
    return replace(_read(package_sources, packages, question.python), undated=tuple(undated))


def _vet(package_sources: PackageSources, requirements: Sequence[str]) -> None:
    """Check the names before uv sees them, since resolving may run a package's code."""
    names = []
    for found in filter(None, map(_REQUIREMENT.match, requirements)):
        if found["address"]:
            package_sources.index.check_unnamed(f"what {found['name']} needs")
        else:
            names.append(canonical(found["name"]))
    package_sources.index.check_projects(names)


def _unchecked(
    package_sources: PackageSources, question: Question, packages: list[Package]
) -> list[Package]:
    """The packages that uv may have let past the date, as their index is not held to it."""
    if not (question.date and package_sources.index.has_extras):
        return []

    def is_in_time(package: Package) -> bool:
        files = (*package.get("wheels", ()), package.get("sdist", {}))
        times = [file["upload-time"] for file in files if "upload-time" in file]
        return any(time.date() <= question.date for time in times)

    return [
        package
        for package in filter(_is_listed, packages)
        if package["name"] not in question.undated and not is_in_time(package)
    ]


def _too_late(
    package_sources: PackageSources, question: Question, packages: list[Package]
) -> list[str]:
    """Constraints against the packages that came from an undated index, and are dated later."""
    date, unchecked = question.date, _unchecked(package_sources, question, packages)
    if not date:
        return []
    found = in_threads(
        lambda package: package_sources.index.later_than(package["name"], date), unchecked
    )
    constraints = [
        package["name"] + ",".join(f"!={version}" for version in sorted(later))
        for package, later in zip(unchecked, found, strict=True)
        if Version(package["version"]) in later
    ]
    return [constraint for constraint in constraints if constraint not in question.constraints]


def _is_listed(package: Package) -> bool:
    """Whether it is from an index, and not from an address."""
    return package.keys().isdisjoint({"vcs", "archive", "directory"})


def _compile(package_sources: PackageSources, question: Question) -> list[Package]:
    with package_sources.uv.scratch() as folder:
        arguments = [
            *package_sources.uv.target(question.python, question.interpreter),
            *question.flags,
        ]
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
            package_sources.uv.run(f"resolve {question.what}", *command, "-o", earlier)
            command += ["--constraints", earlier]
        output = package_sources.uv.run(
            f"resolve {question.what}", *command, "--format", "pylock.toml", "--generate-hashes"
        )
    return list(tomli.loads(output).get("packages", []))


def _listed(path: Path, lines: Sequence[str]) -> str:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path.as_uri() if " " in str(path) and path.name != "out.txt" else str(path)


def _read(package_sources: PackageSources, packages: list[Package], python: str) -> Answer:
    sources = [_source(package) for package in packages if not _is_listed(package)]
    chosen = dict(_choose(package, python) for package in filter(_is_listed, packages))
    client = package_sources.index.client

    def sized(file: LockedFile) -> LockedFile:
        return file if file.size else replace(file, size=client.size(_address(chosen[file])))

    files = in_threads(sized, (file for file in chosen if file.sha256))
    files += (
        package_sources.with_sha256(file, _address(entry), entry.get("hashes", {}))
        for file, entry in chosen.items()
        if not file.sha256
    )
    return Answer(tuple(sorted(files)), tuple(sorted(sources)))


def rank(wheel: str, python: str) -> int | None:
    """A wheel's place among those that fit a Python on Linux, or None if it does not fit."""
    ranks = _tag_ranks(versions.numbers(python)[:2])
    try:
        return min(ranks[tag] for tag in parse_wheel_filename(wheel)[3] if tag in ranks)
    except ValueError:
        return None


def _choose(package: dict[str, Any], python: str) -> tuple[LockedFile, dict[str, Any]]:
    """The one file of a package to lock, and uv's entry for it."""
    usable = [
        (place, _filename(wheel), wheel)
        for wheel in package.get("wheels", ())
        if (place := rank(_filename(wheel), python)) is not None
    ]
    file = min(usable, key=lambda item: item[:2])[2] if usable else package.get("sdist")
    if not file:
        raise BuildFailed(f"{package['name']} {package['version']} has no file for this platform")
    locked = LockedFile(
        package["name"],
        package["version"],
        "wheel" if usable else "sdist",
        _filename(file),
        file.get("hashes", {}).get("sha256", ""),
        file.get("size", 0),
    )
    return locked, file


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
