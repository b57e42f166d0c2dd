"""uv.lock. It holds every group and extra, of which `uv sync` installs only the default groups."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import tomli

from envmatrix.formats.listings import data_files, markers
from envmatrix.formats.listings.data_files import Table
from envmatrix.formats.listings.project_files import (
    ProjectFile,
    note_on_other_groups,
    note_on_own_index,
)
from envmatrix.model import versions
from envmatrix.model.listing import Entry, Listing
from envmatrix.stacks import catalogue

_LOCATION_KEYS = ("git", "url", "path", "directory", "editable", "virtual")
# Where groups conflict, a marker names one, as in `extra == 'extra-4-demo-gpu'`.
_GROUP_MARKER = re.compile(r"""extra (==|!=) ['"]([\w.-]+)['"]""")


def read(file: ProjectFile) -> Listing | None:
    with data_files.reporting_damage(file.label):
        lock = data_files.toml_lock(file.text)
        requires_python = str(lock.get("requires-python", ""))
        # Other tools' locks, such as Cargo.lock, have `[[package]]` tables too.
        is_from_uv = requires_python or lock.get("version") == 1
        if not is_from_uv or not lock.get("package"):
            return None
        listing = _synced(file, lock)
        return replace(
            listing, requires_python=requires_python, components=file.python_within(requires_python)
        )


def entry(package: Table) -> Entry:
    """The entry for one `[[package]]` table. Poetry's tables are so alike that it reads both."""
    source = package.get("source", {})
    files = [*package.get("wheels", ()), *package.get("files", ()), package.get("sdist", {})]
    return replace(
        data_files.entry(package, _location(source)),
        marker=" or ".join(f"({marker})" for marker in package.get("resolution-markers", ())),
        editable=bool(source.keys() & {"editable", "virtual"}),
        hashes=tuple(file["hash"].removeprefix("sha256:") for file in files if "hash" in file),
    )


def _location(source: Table) -> str | None:
    """Where a package comes from, unless that is an index."""
    if "git" in source:
        repository = re.split("[?#]", source["git"])[0]
        commit = source["git"].rpartition("#")[2]
        return f"git+{repository}@{commit}"
    if source.get("type") == "legacy":  # Poetry's word for an index, which has a `url` too
        return None
    return next((source[key] for key in _LOCATION_KEYS if key in source), None)


def _synced(file: ProjectFile, lock: Table) -> Listing:
    """The packages that the project and its chosen groups lead to."""
    packages = lock["package"]
    manifest = lock.get("manifest", {})
    root: Table = next((p for p in packages if entry(p).location == "."), {})
    members = [{"name": name} for name in manifest.get("members", ())]
    start = [root] if root else members + manifest.get("requirements", [])
    groups = root.get("dev-dependencies") or manifest.get("dependency-groups", {})
    extras = root.get("optional-dependencies", {})
    # A workspace's other members are taken by name, as with `uv sync --package`.
    others = {m["name"]: [m] for m in members if root and m["name"] != root["name"]}
    optional = others | extras | groups
    chosen = file.chosen(optional, _default_groups(file, root or manifest, groups))
    if not (start or optional):  # it is only a part of a lock
        return Listing("uv-lock", tuple(map(entry, packages)))
    for name in chosen:
        start += [need for table in (others, extras, groups) for need in table.get(name, ())]

    graph = _Graph(packages)
    project = root.get("name", "")
    active = {f"{kind}-{len(project)}-{project}-{n}" for n in chosen for kind in ("extra", "group")}
    pythons = defaultdict(list)  # for each package, those on which it is needed
    for python in catalogue.pythons():
        for place in graph.reached(start, partial(_holds, python=python, active=active)):
            pythons[place].append(python)
    found = tuple(
        replace(entry(package), marker=_marker(pythons[place]))
        for place, package in enumerate(packages)
        if place in pythons and "virtual" not in package.get("source", {})
    )
    anywhere = {packages[place]["name"] for place in graph.reached(start, lambda marker: True)}
    elsewhere = sorted(anywhere - {packages[place]["name"] for place in pythons})
    notes = note_on_other_groups(optional, set(chosen))
    notes += note_on_own_index(_from_other_indexes([packages[place] for place in sorted(pythons)]))
    if elsewhere:
        notes += (f"Left out, as they are not needed here: {', '.join(elsewhere)}.",)
    return Listing("uv-lock", found, notes=notes)


def _from_other_indexes(packages: Iterable[Table]) -> list[str]:
    """The names of the packages whose index is not the one that most of them are from."""
    indexes = {package["name"]: package.get("source", {}).get("registry") for package in packages}
    counts = Counter(filter(None, indexes.values()))
    usual = max(counts, key=counts.__getitem__, default=None)
    return [name for name, index in indexes.items() if index not in (None, usual)]


def _default_groups(file: ProjectFile, root: Table, groups: Iterable[str]) -> Iterable[str]:
    """Older releases of uv keep this setting only in pyproject.toml."""
    setting = root.get("default-groups")
    if setting is None:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            setting = tomli.loads(file.beside("pyproject.toml"))["tool"]["uv"]["default-groups"]
    if setting == "all":
        return groups
    wanted = {"dev"} if setting is None else set(setting)
    return [group for group in groups if group in wanted]


def _holds(marker: str, python: str, active: Collection[str]) -> bool:
    def decided(test: re.Match[str]) -> str:
        is_true = (test[2] in active) == (test[1] == "==")
        return "os_name == 'posix'" if is_true else "os_name != 'posix'"

    return markers.holds(_GROUP_MARKER.sub(decided, marker), python)


def _marker(pythons: Collection[str]) -> str:
    if len(pythons) == len(catalogue.pythons()):
        return ""
    return markers.any_of(f'python_version == "{versions.series(python)}"' for python in pythons)


class _Graph:
    """The graph of a lock's packages, in which each is known by its place in the lock."""

    def __init__(self, packages: list[Table]) -> None:
        self._packages = packages
        self._by_name = {package["name"]: place for place, package in enumerate(packages)}
        self._by_release = {self._release(package): place for place, package in enumerate(packages)}

    def reached(self, start: Iterable[Table], holds: Callable[[str], bool]) -> set[int]:
        """The packages that some dependencies lead to, through those whose marker `holds`."""
        visited: set[tuple[int, str]] = set()  # a package with one of its extras, or with ""
        pending = list(start)
        while pending:
            need = pending.pop()
            # A dependency gives a version and a source only if its name is not enough.
            place = self._by_release.get(self._release(need), self._by_name.get(need["name"]))
            if place is None or ("marker" in need and not holds(need["marker"])):
                continue
            package = self._packages[place]
            for extra in ("", *need.get("extra", ()), *need.get("extras", ())):
                if (place, extra) in visited:
                    continue
                visited.add((place, extra))
                if extra:
                    pending += package.get("optional-dependencies", {}).get(extra, ())
                else:
                    pending += package.get("dependencies", ())
        return {place for place, _ in visited}

    @staticmethod
    def _release(package: Table) -> tuple[str, str, str]:
        return package["name"], package.get("version", ""), str(package.get("source"))
