"""The only way from a conda package to a project on PyPI.

Anyone may register a name on PyPI, so a project with a conda package's name may be a stranger's.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from envmatrix.formats.listings.entries import is_python_build
from envmatrix.model.listing import CondaDetails, Entry
from envmatrix.model.stack import PREFIXES, CondaBuild
from envmatrix.stacks import catalogue


def project_of(entry: Entry) -> str | None:
    """The project on PyPI that an entry stands for, or None if none is known."""
    if not entry.is_conda:
        return entry.name
    if entry.project is not None:
        return entry.project or None
    # conda's brotli is a C library in some builds, and its Python module in others.
    is_library_build = entry.build and not is_python_build(entry.build)
    if is_library_build and catalogue.listing_names().native.fullmatch(entry.name):
        return None
    return catalogue.conda_projects().get(entry.name)


def framework_of(name: str) -> str | None:
    """The framework that a package is, under any of its names in pip and conda."""
    return _frameworks().get(name)


def is_known_project(name: str) -> bool:
    """Whether the catalogue vouches for the project of this name on PyPI."""
    return name in _projects() or name in _frameworks()


@cache
def _frameworks() -> dict[str, str]:
    others = catalogue.listing_names().frameworks
    return {
        alias: name
        for name in PREFIXES
        for alias in (*catalogue.framework(name).aliases, *others[name])
    }


@cache
def _projects() -> frozenset[str]:
    return frozenset(catalogue.conda_projects().values())


def is_library(entry: Entry) -> bool:
    """Whether a conda package with no project looks like one that has no Python code."""
    if is_python_build(entry.build):
        return False
    # A compiled package's build starts with its hash, unless a Python comes before it.
    return entry.build.startswith("h") or bool(
        catalogue.listing_names().native.fullmatch(entry.name)
    )


def is_runtime_library(entry: Entry) -> bool:
    """Whether a conda package is there only for others, whose wheels have a copy of their own."""
    return bool(catalogue.listing_names().runtime.fullmatch(entry.name))


def is_very_build(details: CondaDetails) -> bool:
    """Whether a listing names one build of a package, and does not leave a choice."""
    return bool(details.version and details.build) and "*" not in details.version + details.build


def conda_builds(entries: Iterable[Entry]) -> tuple[CondaBuild, ...]:
    """The conda packages among some entries, as they are written."""
    listed = (entry.conda for entry in entries if entry.conda)
    return tuple(sorted(CondaBuild(each.name, each.version, each.build) for each in listed))
