"""What `pip install`, `uv pip install` and `uv sync` print. Several runs are replayed in order."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from envmatrix.formats.listings import entries
from envmatrix.model.listing import Entry, Listing
from envmatrix.model.secrets import redact
from envmatrix.stacks.names import canonical

# What `docker build` and CI services put in front of each line.
_STAMP = re.compile(r"^(?:#\d+ [\d.]+ |\[?\d{4}-\d\d-\d\dT[\d:.]+Z\]? )+")
_RELEASE = re.compile(r"([A-Za-z0-9][\w.-]*?)-(\d[\w.!+]*)")
_FINISHED = re.compile(r"(?:Successfully installed|Would install) (.*)", re.I)
_UNINSTALLED = re.compile(rf"Successfully uninstalled {_RELEASE.pattern}", re.I)
_SATISFIED = re.compile(
    r"Requirement already (?:satisfied|up-to-date)[a-z, ]*: ([\w.-]+)[^\w.-].*\((\d[\w.!+-]*)\)",
    re.I,
)
_COLLECTING = re.compile(r"(?:Collecting|Obtaining|Processing) (\S.*)", re.I)
_NAMED_PLACE = re.compile(r"([\w.-]+)(?:\[[^]]*\])? ?(?:@|from) ((?:\w+\+)?\w+:\S+)")
_DOWNLOAD = re.compile(r"(?:Downloading|Using cached) (\S+?)\.(?:whl|tar\.gz|zip)\b", re.I)
_WHEEL_PYTHON = re.compile(r"-cp3(\d\d?)-cp3")
_UV_SUMMARY = re.compile(r"(?:Installed|Uninstalled|Would (?:un)?install) \d+ packages?\b", re.I)
_UV_CHANGE = re.compile(r"([-+~]) ([\w.-]+(?:==| @ )\S+)(?: \(from (\S+)\))?")
_UV_PYTHON = re.compile(r"Using C?Python (3\.\d\d?\.\d\d?)\b", re.I)
_UNFINISHED = "The installation did not finish, so it has the versions that pip had fetched."


def find(lines: Sequence[str]) -> tuple[Listing, set[int]] | None:
    """The listing, and the numbers of its lines, counted from 0."""
    log = _Installation()
    plain = (_STAMP.sub("", line).strip("` \t") for line in lines)
    used = {number for number, line in enumerate(plain) if line and log.read(line)}
    listing = log.listing()
    return (listing, used) if listing.entries else None


@dataclass
class _Installation:
    """A log gathers what is installed, as it is given its lines."""

    shape: str = "pip-install"
    python: str | None = None
    installed: dict[str, Entry] = field(default_factory=dict)
    fetched: dict[str, Entry] = field(default_factory=dict)  # by a run that has not finished
    asked_by_name: set[str] = field(default_factory=set)
    places: dict[str, str] = field(default_factory=dict)  # of the packages from no index
    unnamed_places: list[str] = field(default_factory=list)
    is_in_summary: bool = False  # pip's last line may have been wrapped
    is_in_changes: bool = False  # outside uv's list, `- six==1.16.0` is a bullet

    def read(self, line: str) -> bool:
        """Take in a line, and say whether it was an installer's."""
        return self._read_uv(line) or self._read_summary(line) or self._read_progress(line)

    def listing(self) -> Listing:
        return Listing(
            self.shape,
            tuple((self.installed | self.fetched).values()),
            notes=(_UNFINISHED,) if self.fetched else (),
            components=(("python", self.python),) if self.python else (),
        )

    def _read_uv(self, line: str) -> bool:
        if python := _UV_PYTHON.match(line):
            self.python = python[1]
            return True
        if _UV_SUMMARY.match(line):
            self.is_in_changes = True
            return True
        change = _UV_CHANGE.fullmatch(line)
        entry = entries.requirement(change[2]) if change else None
        if not (change and entry and (change[1] == "+" or self.is_in_changes)):
            self.is_in_changes = self.is_in_changes and line.startswith("Bytecode")
            return False
        self.shape = "uv-install"
        self.is_in_changes = True
        if change[1] != "-":
            location = redact(change[3]) if change[3] else entry.location
            self.installed[entry.name] = replace(entry, location=location)
        else:
            self._remove(entry)
        return True

    def _read_summary(self, line: str) -> bool:
        if removed := _UNINSTALLED.fullmatch(line):
            self._remove(Entry(canonical(removed[1]), removed[2]))
            return True
        summary = _FINISHED.match(line)
        if not (summary or self.is_in_summary):
            return False
        releases = [_release(word) for word in (summary[1] if summary else line).split()]
        self.is_in_summary = all(releases)
        # "Successfully installed the driver" is somebody's sentence.
        if not (any(releases) if summary else all(releases)):
            return False
        for entry in filter(None, releases):
            self.installed[entry.name] = replace(entry, location=self._place_of(entry.name))
        self.fetched.clear()
        return True

    def _read_progress(self, line: str) -> bool:
        if satisfied := _SATISFIED.fullmatch(line):
            entry = Entry(canonical(satisfied[1]), satisfied[2])
            known = self.installed.get(entry.name)
            if not known or known.version != entry.version:
                self.installed[entry.name] = entry
        elif collecting := _COLLECTING.fullmatch(line):
            self._collect(collecting[1].partition(" (from ")[0])
        elif download := _DOWNLOAD.match(line):
            self._fetch(download[1])
        else:
            return False
        return True

    def _collect(self, wanted: str) -> None:
        if named := _NAMED_PLACE.match(wanted):
            self.places[canonical(named[1])] = redact(named[2])
        elif wanted.endswith(".whl") and re.search(r"[/\\]pip[/\\](?:cache[/\\])?wheels", wanted):
            self._fetch(wanted.removesuffix(".whl"))  # built earlier, from the index's archive
        elif re.match(r"[\w+]+:|[./\\~]", wanted):
            self.unnamed_places.append(redact(wanted))
        elif name := re.match(r"[\w.-]+", wanted):
            self.asked_by_name.add(canonical(name[0]))

    def _fetch(self, address: str) -> None:
        stem = unquote(re.split(r"[/\\]", address)[-1])
        if python := _WHEEL_PYTHON.search(stem):
            self.python = self.python or f"3.{python[1]}"
        found = _RELEASE.match(stem)
        name = canonical(found[1]) if found else ""
        # Other programs say "Downloading" too. pip says "Collecting" first, or names a wheel.
        if found and (name in self.asked_by_name or re.search(r"-(?:py|cp)\d", stem)):
            self.asked_by_name.add(name)
            self.fetched[name] = Entry(name, found[2], location=self.places.get(name))

    def _place_of(self, name: str) -> str | None:
        """A package that pip did not look up by name came from an address that it was given."""
        if name in self.places or name in self.asked_by_name or not self.unnamed_places:
            return self.places.get(name)
        if len(self.unnamed_places) == 1:
            return self.unnamed_places[0]
        return "one of the addresses in the log"

    def _remove(self, entry: Entry) -> None:
        if entry.version == self.installed.get(entry.name, entry).version:
            self.installed.pop(entry.name, None)


def _release(word: str) -> Entry | None:
    """`typing_extensions-4.4.0`. The last hyphen is the one before the version."""
    found = _RELEASE.fullmatch(word.rstrip(".,"))
    return Entry(canonical(found[1]), found[2]) if found else None
