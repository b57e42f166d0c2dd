"""poetry.lock, with its own ways to say when a package applies.

pdm.lock has the same layout, with other names for the keys.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from envmatrix.formats.listings import data_files, uv_lock
from envmatrix.formats.listings.data_files import Table
from envmatrix.formats.listings.markers import all_of, any_of
from envmatrix.formats.listings.project_files import note_on_own_index
from envmatrix.formats.listings.ranges import admits, from_poetry, python_marker
from envmatrix.model.listing import Listing
from envmatrix.stacks import catalogue
from envmatrix.stacks.names import canonical

_OWN_KEYS = {"content-hash", "content_hash", "lock-version", "lock_version", "python-versions"}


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
    return from_poetry(metadata.get("python-versions") or "||".join(targets))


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
            marker = any_of(r.marker for r in wanted[name] if admits(r.bounds, version))
        found.append(all_of([marker, _python_marker(package, pythons)]))
    return found


def _own_marker(package: Table) -> str:
    written = package.get("markers") or package.get("marker", "")
    if isinstance(written, str):
        return written
    # A group that the table leaves out needs the package everywhere.
    groups = package.get("groups") or written
    return any_of(written.get(group, "") for group in groups)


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
                needed = from_poetry(table.get("version", ""))
                found[canonical(name)].append(_Requirement(needed, table.get("markers", "")))
    return found


def _python_marker(package: Table, pythons: Iterable[str]) -> str:
    """The package's own range of Pythons, if that rules out any that the project allows."""
    own = from_poetry(package.get("python-versions") or package.get("requires_python", ""))
    if all(admits(own, python) for python in pythons):
        return ""
    return python_marker(own)
