"""A bug report or a log. It may describe its environment in several ways, which are joined."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from envmatrix.formats.listings import collect_env, environment_yaml, install_logs, pasted, reports
from envmatrix.formats.listings.conda_names import framework_of, project_of
from envmatrix.formats.listings.notes import Notes
from envmatrix.model import versions
from envmatrix.model.listing import Entry, Listing
from envmatrix.model.stack import PREFIXES

_DATA_SUFFIXES = (".cfg", ".ini", ".json", ".toml", ".xml", ".yaml", ".yml")
_WHOLE = 10  # a shorter list in a report may be an example, or of what was tried
_PARTIAL = "It may name only some of the environment's packages. Add any others with --with."


def find(text: str, label: str) -> Listing | None:
    """A text with no report and no installer's lines is left to the other readers."""
    if Path(label).suffix.lower() in _DATA_SUFFIXES:
        return None
    lines = text.split("\n")
    parts = []  # the most trusted first
    for found in (collect_env.find(lines, label), install_logs.find(lines)):
        if found:
            parts.append(found[0])
            lines = _without(lines, found[1])
    fields = reports.fields(lines)
    if report := reports.listing(fields):
        parts.insert(0, report)
    if not parts:
        return None
    rest = "\n".join(_without(lines, {number for field in fields for number in field.lines}))
    listed = environment_yaml.find(rest, label) or pasted.find(rest, label)
    if not listed or not pasted.is_convincing(listed):
        return _joined(parts, [_PARTIAL])
    if len(listed.entries) >= _WHOLE:
        return _joined([listed, *parts], [])
    if report and "python" in dict(report.components):
        listed = replace(listed, entries=tuple(e for e in listed.entries if e.name != "python"))
    return _joined([*parts, listed], [_PARTIAL])


def _without(lines: Sequence[str], numbers: Container[int]) -> list[str]:
    """The lines that were read are emptied, so that the others keep their numbers."""
    return ["" if number in numbers else line for number, line in enumerate(lines)]


def _joined(parts: Sequence[Listing], remarks: Sequence[str]) -> Listing:
    """Where parts disagree on a package, the first wins. Where they agree, the most exact does."""
    notes = Notes([*remarks, *(note for part in parts for note in part.notes)])
    taken: dict[str, list[Entry]] = {}
    for part in parts:
        for name, found in _by_package(part.entries).items():
            earlier = taken.setdefault(name, found)
            if earlier is found:
                continue
            agreeing = [entry for entry in found if _agree(earlier[0], entry)]
            if not agreeing:
                notes.add("Given twice", f"{earlier[0]} is taken and not {found[0].version}")
            elif max(map(_exactness, agreeing)) > _exactness(earlier[0]):
                taken[name] = agreeing
    first, *others = [name for name in PREFIXES if name in taken] or [""]
    if others:
        notes.add(
            f"It has {first} and {' and '.join(others)}, of which {first} is measured. "
            f"To measure another, use FILE,ENVMATRIX_FRAMEWORK={others[0]}."
        )
    components = {name: version for part in reversed(parts) for name, version in part.components}
    return replace(
        max(reversed(parts), key=lambda part: len(part.entries)),
        entries=tuple(entry for found in taken.values() for entry in found),
        notes=notes.lines(),
        components=tuple(sorted(components.items())),
    )


def _by_package(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Entries by the software that they stand for: conda's pytorch is with torch."""
    found = defaultdict(list)
    for entry in entries:
        name = framework_of(entry.name) or project_of(entry) or f"conda::{entry.name}"
        found[name].append(entry)
    return found


def _agree(first: Entry, second: Entry) -> bool:
    """Whether two entries may mean one release, as 2.1 and 2.1.0+cu118 do."""
    one, other = first.version or "", second.version or ""
    return versions.matches(one, other) or versions.matches(other, one)


def _exactness(entry: Entry) -> tuple[bool, bool, int]:
    """A package from an address is not the index's, and a conda build tells the very file."""
    return bool(entry.location), bool(entry.build), len(entry.version or "")
