"""pyproject.toml, with the standard's tables or Poetry's. It gives ranges, unlike a lock."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from envmatrix.errors import BadInput
from envmatrix.formats.listings import data_files, entries, markers, ranges
from envmatrix.formats.listings.data_files import Table
from envmatrix.formats.listings.notes import Notes
from envmatrix.formats.listings.project_files import (
    ProjectFile,
    note_on_other_groups,
    note_on_own_index,
)
from envmatrix.model.listing import Entry, Listing
from envmatrix.model.secrets import redact
from envmatrix.stacks import catalogue
from envmatrix.stacks.names import canonical

_SIGN = re.compile(r"^[ \t]*\[(?:project|dependency-groups|tool\.poetry)[.\]]", re.M)
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")
_MAIN = ""  # the group of the project's own dependencies


def read(file: ProjectFile) -> Listing | None:
    with data_files.reporting_damage(file.label):
        document = data_files.toml_document(file.text, _SIGN)
        standard = document.get("project", {})
        tools = document.get("tool", {})
        # pixi's manifests have conda's packages, in tables of their own.
        if not document or "pixi" in tools or "channels" in standard:
            return None
        poetry = tools.get("poetry", {})
        project = _Project(canonical(standard.get("name") or poetry.get("name", "")))
        project.add_standard(document)
        project.add_poetry(poetry, has_standard_dependencies="dependencies" in standard)
        optional = [group for group in project.groups if group != _MAIN]
        chosen = file.chosen(optional)
        found = project.with_sources(project.needed(chosen), tools.get("uv", {}).get("sources", {}))
        if not found:
            raise _no_dependencies(file, document, optional)
        pythons = standard.get("requires-python") or poetry.get("dependencies", {}).get(
            "python", ""
        )
        requires_python = ranges.from_poetry(pythons)
        return Listing(
            "pyproject",
            tuple(found),
            notes=(
                *_note_on_lock(file),
                *note_on_other_groups(optional, set(chosen)),
                *note_on_own_index(e.name for e in found if e.name in project.from_own_index),
                *project.notes.lines(),
            ),
            requires_python=requires_python,
            components=file.python_within(requires_python),
        )


@dataclass
class _Project:
    """A project's requirements, by the extra or the dependency group that has them."""

    name: str
    groups: dict[str, list[Entry]] = field(default_factory=lambda: defaultdict(list))
    from_own_index: set[str] = field(default_factory=set)
    notes: Notes = field(default_factory=Notes)

    def add_standard(self, document: Table) -> None:
        standard = document.get("project", {})
        tools = document.get("tool", {})
        tables = [
            {_MAIN: standard.get("dependencies", [])},
            standard.get("optional-dependencies", {}),
            document.get("dependency-groups", {}),
            tools.get("pdm", {}).get("dev-dependencies", {}),
            {"dev": tools.get("uv", {}).get("dev-dependencies", [])},
        ]
        for group, items in (pair for table in tables for pair in table.items()):
            if not isinstance(items, list):
                raise ValueError("its dependencies must be a list")
            for item in items:
                self.groups[canonical(group)] += self._standard_entries(item)
        for setting in ("override-dependencies", "constraint-dependencies"):
            if tools.get("uv", {}).get(setting):
                self.notes.add("These settings of uv are not followed", setting)

    def add_poetry(self, poetry: Table, *, has_standard_dependencies: bool) -> None:
        tables = [
            (_MAIN, poetry.get("dependencies", {})),
            ("dev", poetry.get("dev-dependencies", {})),
        ]
        tables += [(name, t.get("dependencies", {})) for name, t in poetry.get("group", {}).items()]
        own = defaultdict(list)  # the project's own dependencies, the optional ones too
        for group, table in tables:
            for name, choice in _poetry_choices(table):
                entry = _poetry_entry(name, choice)
                if "source" in choice and choice["source"].lower() != "pypi":
                    self.from_own_index.add(entry.name)
                if group == _MAIN:
                    own[entry.name].append(entry)
                if group != _MAIN or not (choice.get("optional") or has_standard_dependencies):
                    self.groups[canonical(group)].append(entry)
        for extra, names in poetry.get("extras", {}).items():
            wanted = dict.fromkeys(map(canonical, names))
            self.groups[canonical(extra)] += [entry for name in wanted for entry in own[name]]
        # Beside the standard's list, Poetry's table only says where a package comes from.
        places = {e.name: e.location for found in own.values() for e in found if e.location}
        for found in self.groups.values():
            found[:] = [replace(e, location=e.location or places.get(e.name)) for e in found]

    def needed(self, chosen: Iterable[str]) -> list[Entry]:
        """The entries of some groups, and of those that they include. Repeats are merged."""
        pending = [_MAIN, *chosen]
        seen = set(pending)
        found = defaultdict(list)
        for group in pending:  # it grows
            for entry in self.groups.get(group, ()):
                if entry.name != self.name:
                    found[entry.name, entry.marker].append(entry)
                    continue
                included = [name for name in map(canonical, entry.extras) if name not in seen]
                seen.update(included)
                pending += included
        return [_merged(repeats) for repeats in found.values()]

    def with_sources(self, found: Iterable[Entry], sources: Table) -> list[Entry]:
        """uv's sources take a package from git, a folder or an index, and not from PyPI."""
        places = {}
        for name, written in sources.items():
            for source in written if isinstance(written, list) else [written]:
                if not markers.holds(source.get("marker", ""), catalogue.pythons()[0]):
                    continue
                if "index" in source:
                    self.from_own_index.add(canonical(name))
                else:
                    places[canonical(name)] = _location(source) or "a member of the workspace"
        return [replace(entry, location=places.get(entry.name, entry.location)) for entry in found]

    def _standard_entries(self, item: str | Table) -> list[Entry]:
        if not isinstance(item, str):  # it reads as an extra of the project itself does
            return [Entry(self.name, extras=(item["include-group"],))]
        if entry := entries.requirement(" ".join(item.split())):
            return [entry]
        self.notes.add("Not read as packages", redact(item)[:60])
        return []


def _poetry_choices(table: Table) -> Iterator[tuple[str, Table]]:
    """Each dependency as a table. One with a choice for each platform comes once for each."""
    for name, written in table.items():
        for choice in written if isinstance(written, list) else [written]:
            if name.lower() != "python":
                yield name, {"version": choice} if isinstance(choice, str) else choice


def _poetry_entry(name: str, choice: Table) -> Entry:
    written = choice.get("version", "")
    exact = re.fullmatch(r"(?:==?)? ?(\d[\w.+!]*)", written.strip())
    conditions = [
        choice.get("markers", ""),
        ranges.python_marker(ranges.from_poetry(choice.get("python", ""))),
        f'sys_platform == "{choice["platform"].lower()}"' if "platform" in choice else "",
    ]
    bounds = "" if exact else ranges.from_poetry(written)
    extras = ",".join(choice.get("extras", ()))
    # What reaches the resolver must be a requirement.
    entry = entries.requirement(f"{name}[{extras}]{bounds.partition('|')[0]}")
    if not entry:
        raise ValueError(f"{name[:60]} = {written[:60]!r} is not a dependency")
    return replace(
        entry,
        version=exact[1] if exact else entry.version,
        marker=markers.all_of(conditions),
        location=_location(choice),
        editable=bool(choice.get("develop")),
    )


def _location(source: Table) -> str | None:
    """Where a dependency of Poetry's, or a source of uv's, comes from, unless that is an index."""
    place = source.get("path") or source.get("url") or source.get("file")
    if "git" in source:
        revision = source.get("rev") or source.get("tag") or source.get("branch")
        place = f"git+{source['git']}@{revision}" if revision else f"git+{source['git']}"
    return redact(place) if place else None


def _merged(repeats: list[Entry]) -> Entry:
    """One entry that asks for all that the repeats of a package do."""
    decisive = max(repeats, key=lambda entry: (bool(entry.location), bool(entry.version)))
    bounds = dict.fromkeys(entry.bounds for entry in repeats if entry.bounds)
    return replace(
        decisive,
        bounds="" if decisive.version else ",".join(bounds),
        extras=tuple(sorted({extra for entry in repeats for extra in entry.extras})),
    )


def _note_on_lock(file: ProjectFile) -> tuple[str, ...]:
    for name in _LOCKS:
        if file.folder and (file.folder / name).is_file():
            return (f"The {name} beside it has the exact versions: import that to get them.",)
    return ()


def _no_dependencies(file: ProjectFile, document: Table, groups: list[str]) -> BadInput:
    if "dependencies" in document.get("project", {}).get("dynamic", ()):
        return BadInput(
            f"{file.label} leaves its dependencies to its build, which is never run",
            "import its requirements file, or the output of `uv pip compile pyproject.toml`",
        )
    hint = "import its lock, or its requirements file"
    if groups and not file.groups:
        example = shlex.quote(f"{file.label}[{groups[0]}]")
        hint = f"name one of {', '.join(groups[:20])}, as in `envmatrix import {example}`"
    return BadInput(f"{file.label} lists no packages", hint)
