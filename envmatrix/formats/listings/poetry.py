"""poetry.lock, with its own syntax for ranges and its own ways to say when a package applies.

pdm.lock has the same layout, with other names for the keys.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from envmatrix.formats.listings import data_files, uv_lock
from envmatrix.formats.listings.data_files import Table
from envmatrix.formats.listings.project_files import note_on_own_index
from envmatrix.formats.listings.ranges import admits
from envmatrix.model import versions
from envmatrix.model.listing import Listing
from envmatrix.stacks import catalogue
from envmatrix.stacks.names import canonical

_OWN_KEYS = {"content-hash", "content_hash", "lock-version", "lock_version", "python-versions"}
_BOUND = re.compile(r"(\^|~=?|[<>]=?|[!=]=|=)?\s*(\d[\w.*+!]*)")


class _Requirement(NamedTuple):
    """A requirement is a range that one package asks of another, under a marker."""

    bounds: str
    marker: str


def find(text: str, label: str) -> Listing | None:
    with data_files.reporting_damage(label):
        lock = data_files.toml_lock(text)
        if not lock.get("package") or not _is_poetry_lock(lock):
            return None
        found = tuple(
            replace(uv_lock.entry(package), marker=marker)
            for package, marker in zip(lock["package"], _markers(lock), strict=True)
        )
        notes = note_on_own_index(
            p["name"] for p in lock["package"] if p.get("source", {}).get("type") == "legacy"
        )
        return Listing("poetry-lock", found, notes=notes, requires_python=_requires_python(lock))


def _is_poetry_lock(lock: Table) -> bool:
    """Whether a TOML file with `[[package]]` tables is Poetry's or pdm's."""
    keys = {*lock.get("metadata", ()), *lock["package"][0]}
    return bool(keys & _OWN_KEYS)


def _requires_python(lock: Table) -> str:
    """The Pythons that the project was locked for."""
    metadata = lock.get("metadata", {})
    targets = [target.get("requires_python", "") for target in metadata.get("targets", ())]
    return _bounds(metadata.get("python-versions") or "||".join(targets))


def _bounds(constraint: str) -> str:
    """A Poetry range, such as `^3.9 || ~2.7`, in PEP 440's terms with `|` between alternatives."""
    alternatives = [
        ",".join(_specifier(*bound) for bound in _BOUND.findall(alternative))
        for alternative in re.split(r"\|+", constraint)
    ]
    return "|".join(alternatives) if all(alternatives) else ""


def _markers(lock: Table) -> list[str]:
    """For each of the lock's packages, the marker under which it is installed."""
    packages = lock["package"]
    counts = Counter(canonical(package["name"]) for package in packages)
    wanted = _requirements(packages)
    allowed = _requires_python(lock)
    pythons = [python for python in catalogue.pythons() if admits(allowed, python)]
    found = []
    for package in packages:
        name = canonical(package["name"])
        marker = _own_marker(package)
        # Before lock-version 2.1, only its dependents say which of several versions applies.
        if counts[name] > 1 and not marker:
            version = str(package["version"])
            marker = _any_of(r.marker for r in wanted[name] if admits(r.bounds, version))
        found.append(_all_of([marker, _python_marker(package, pythons)]))
    return found


def _specifier(operator: str, version: str) -> str:
    """One of Poetry's bounds in PEP 440's terms: `^3.9` is `>=3.9,<4`."""
    numbers = versions.numbers(version)
    if operator in ("^", "~"):
        fixed = min(len(numbers), 2)
        if operator == "^":  # up to the first number that is not zero
            fixed = next((place for place, n in enumerate(numbers, start=1) if n), len(numbers))
        limit = (*numbers[: fixed - 1], numbers[fixed - 1] + 1)
        return f">={version.removesuffix('.*')},<{'.'.join(map(str, limit))}"
    if operator in ("", "="):
        is_series = versions.is_dotted(version) and len(numbers) < 3
        return f"=={version}.*" if is_series else f"=={version}"
    return operator + version


def _own_marker(package: Table) -> str:
    written = package.get("markers") or package.get("marker", "")
    if isinstance(written, str):
        return written
    # A group that the table leaves out needs the package everywhere.
    groups = package.get("groups") or written
    return _any_of(written.get(group, "") for group in groups)


def _requirements(packages: Iterable[Table]) -> dict[str, list[_Requirement]]:
    """Each range that some package asks of a name, with the marker under which it does."""
    found = defaultdict(list)
    for package in packages:
        dependencies = package.get("dependencies")
        if not isinstance(dependencies, dict):  # pdm's are a list, and its packages have markers
            continue
        for name, written in dependencies.items():
            for choice in written if isinstance(written, list) else [written]:
                table = {"version": choice} if isinstance(choice, str) else choice
                needed = _bounds(table.get("version", ""))
                found[canonical(name)].append(_Requirement(needed, table.get("markers", "")))
    return found


def _python_marker(package: Table, pythons: Iterable[str]) -> str:
    """The package's own range of Pythons, if that rules out any that the project allows."""
    own = _bounds(package.get("python-versions") or package.get("requires_python", ""))
    if all(admits(own, python) for python in pythons):
        return ""
    return _any_of(
        _all_of(f'python_full_version {sign} "{number}"' for sign, number in _BOUND.findall(part))
        for part in own.split("|")
    )


def _any_of(conditions: Iterable[str]) -> str:
    """Markers joined by `or`. An empty one always holds, which makes the result empty too."""
    distinct = dict.fromkeys(conditions)
    return "" if "" in distinct else " or ".join(f"({condition})" for condition in distinct)


def _all_of(conditions: Iterable[str]) -> str:
    return " and ".join(f"({condition})" for condition in conditions if condition)
