"""Releases whose metadata uv rejects, though the pip of their day installed them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from envmatrix.formats.listings.notes import Notes
from envmatrix.formats.listings.ranges import admits
from envmatrix.locking.recovery.candidates import Candidates
from envmatrix.model.listing import Entry
from envmatrix.sources.index import Index

_MOST_TRIES = 5  # neighbouring releases, before the package is left out

_NAME = r"(?<![\w.-])(?P<name>[a-z0-9][a-z0-9-]*)"
_FAULT = "(?:invalid metadata|inconsistent metadata|an invalid package format)"
_REJECTED = [
    re.compile(rf"{_NAME}(?P<bounds>[<>=!]\S+)? ha(?:s|ve) {_FAULT}"),
    re.compile(r"metadata name `[^`]*` does not match given name `(?P<name>[^`]+)`(?P<bounds>)"),
]


@dataclass
class _Rejected:
    """A package that has a rejected release, and the search for another."""

    wanted: Version
    tried: set[Version] = field(default_factory=set)
    substitute: Version | None = None


class Rejections:
    """This learns from uv's errors which of a listing's packages to replace or leave out."""

    def __init__(self, index: Index, python: str, entries: Sequence[Entry]) -> None:
        self._index = index
        self._python = python
        self._listed = {entry.name: entry for entry in entries}
        self._rejected: dict[str, _Rejected] = {}

    def learn(self, message: str, framework: str | None) -> bool:
        """Whether the error names a rejected release, so that asking again may succeed."""
        found = next(filter(None, (pattern.search(message) for pattern in _REJECTED)), None)
        if not found or found["name"] in (framework, *self.left_out):
            return False
        name = found["name"]
        files = self._index.files(name)
        entry = next((entry for entry in self.entries if entry.name == name), Entry(name))
        asked = f"=={entry.version}" if entry.version else found["bounds"] or entry.bounds
        faulty = {file.version for file in files if admits(asked, str(file.version))}
        if not faulty:
            return False
        rejected = self._rejected.setdefault(name, _Rejected(wanted=max(faulty)))
        rejected.tried |= faulty
        rejected.substitute = None
        if len(rejected.tried) <= _MOST_TRIES:
            others = Candidates(entry, [f for f in files if f.version not in rejected.tried])
            rejected.substitute = others.nearest_wheel(str(rejected.wanted), self._python)
        return True

    @property
    def entries(self) -> list[Entry]:
        """The listing's entries, with the substitutes, which may be for packages it only needs."""
        entries = dict(self._listed)
        for name, rejected in self._rejected.items():
            entry = entries.pop(name, Entry(name))
            if rejected.substitute:
                version = str(rejected.substitute)
                entries[name] = replace(entry, version=version, bounds="", hashes=())
        return list(entries.values())

    @property
    def left_out(self) -> list[str]:
        return [name for name, rejected in self._rejected.items() if not rejected.substitute]

    def explain(self, notes: Notes) -> None:
        for name, rejected in self._rejected.items():
            if rejected.substitute:
                notes.add(
                    "Replaced by the nearest release, as their metadata is invalid",
                    f"{name} {rejected.wanted} by {rejected.substitute}",
                )
            else:
                notes.add(
                    "Not carried over, as their metadata is invalid", f"{name} {rejected.wanted}"
                )
