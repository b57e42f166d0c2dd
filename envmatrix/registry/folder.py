"""A registry in a shared folder. Files are only ever added, each in one step, so it needs no lock.

registry.json                                the format
files/AB/HASH                                wheels and conda packages
groups/GROUP/stacks/NAME/versions/N.json     with the pin, and the results that it holds
groups/GROUP/stacks/NAME/files/N.json        the files that were added to a version
groups/GROUP/stacks/NAME/moves/N.json
groups/GROUP/runs/ID.json
flags/N.json, withdrawn/N.json, audit/TIME.json

Each group's folder can have permissions of its own.
"""

from __future__ import annotations

import itertools
import json
import os
import statistics
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from envmatrix.errors import Unavailable, Unreachable
from envmatrix.model.registry import (
    Event,
    Flag,
    Member,
    Move,
    Pushed,
    Result,
    Run,
    Tally,
    Version,
    fingerprint,
)
from envmatrix.registry import naming, storage
from envmatrix.registry.files import creating
from envmatrix.registry.storage import Groups, VersionQuery
from envmatrix.store import codec

FORMAT = 1

T = TypeVar("T")


@dataclass(frozen=True)
class _VersionFile:
    version: Version
    pin: str
    results: tuple[Result, ...]


@dataclass(frozen=True)
class _MembersFile:
    number: int
    files: tuple[Member, ...]


@dataclass(frozen=True)
class _RunFile:
    run: Run
    document: str
    results: tuple[Result, ...]


@dataclass(frozen=True)
class _RootFile:
    format: int = FORMAT


class FolderStorage:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._seen: dict[Path, Any] = {}
        if not root.is_dir():
            raise Unreachable(
                f"there is no registry folder {root}",
                "check that it is mounted, or make it with mkdir",
            )
        is_empty = all(name.startswith(".") for name in os.listdir(root))  # noqa: PTH208
        if is_empty:
            with suppress(PermissionError):  # a reader may be the first to look
                self._create(root / "registry.json", _RootFile())
        elif not self._read(_RootFile, root / "registry.json"):
            raise Unavailable(
                f"{root} has other files, and is not a registry", "name an empty folder"
            )

    def add_version(
        self, draft: Version, pin: str, results: Sequence[Result], files: Sequence[Member]
    ) -> Pushed:
        folder = self._of(draft.name)
        # Whoever takes a number has read every version below it, so no content gets two.
        for number in itertools.count(1):
            path, version = folder / "versions" / f"{number}.json", replace(draft, number=number)
            is_new = not path.exists() and self._create(
                path, _VersionFile(version, pin, tuple(results))
            )
            if is_new:
                self.note(storage.event_of(version))
            version = self._there(_VersionFile, path).version
            if version.content == draft.content:
                break
        if new := tuple(set(files) - set(self.members(draft.name, version.number))):
            self._append(
                _MembersFile, folder / "files", lambda _: _MembersFile(version.number, new)
            )
            self.note(storage.event_of_files(draft, version, len(new)))
        return Pushed(version, is_new)

    def pin(self, name: str, number: int | None) -> tuple[Version, str] | None:
        folder = self._of(name) / "versions"
        number = max(_numbers(folder), default=0) if number is None else number
        found = self._read(_VersionFile, folder / f"{number}.json")
        return (found.version, found.pin) if found else None

    def versions(self, query: VersionQuery) -> list[Version]:
        def fitting() -> Iterator[Version]:
            for name in [query.name] if query.name else self._names(query.groups):
                numbers = _numbers(folder := self._of(name) / "versions")[::-1]
                for number in numbers[:1] if query.latest else numbers:
                    if query.after and (name, -number) <= (query.after[0], -query.after[1]):
                        continue
                    version = self._there(_VersionFile, folder / f"{number}.json").version
                    is_same = not query.fingerprint or query.fingerprint == fingerprint(
                        version.stack
                    )
                    if is_same and all(word in naming.haystack(version) for word in query.needles):
                        yield version

        return list(itertools.islice(fitting(), query.limit))

    def members(self, name: str, number: int) -> list[Member]:
        added = self._all(_MembersFile, self._of(name) / "files")
        found = {file for batch in added if batch.number == number for file in batch.files}
        return sorted(found, key=lambda file: file.name)

    def referenced(self) -> set[str]:
        """A group that cannot be read raises, since its files would look unreferenced."""
        folders = (
            self._of(name) / "files"
            for name in self._names(self._groups(None, every=True), every=True)
        )
        return {
            f.sha256
            for folder in folders
            for batch in self._all(_MembersFile, folder)
            for f in batch.files
        }

    def moves(self, names: Collection[str]) -> dict[str, list[Move]]:
        return {name: self._all(Move, self._of(name) / "moves") for name in names}

    def add_move(self, name: str, decide: Callable[[list[Move]], Move]) -> Move:
        move = self._append(Move, self._of(name) / "moves", decide)
        self.note(storage.event_of_move(name, move))
        return move

    def add_run(self, run: Run, document: str, results: Sequence[Result]) -> Run:
        path = self._root / "groups" / run.group / "runs" / f"{run.id}.json"
        if self._create(path, _RunFile(run, document, tuple(results))):
            self.note(storage.event_of(run))
        return self._there(_RunFile, path).run

    def run(self, id: str) -> tuple[Run, str] | None:
        paths = (self._root / "groups" / g / "runs" / f"{id}.json" for g in self._groups(None))
        found = (self._read(_RunFile, path) for path in paths)
        return next(((kept.run, kept.document) for kept in found if kept), None)

    def runs(
        self, groups: Groups, hardware: str | None, driver: str | None, skip: int, limit: int
    ) -> list[Run]:
        found = [
            kept.run
            for kept in self._runs(groups)
            if (hardware or "").lower() in kept.run.hardware.lower()
            and (kept.run.driver or "").startswith(driver or "")
        ]
        return sorted(found, key=lambda run: (run.time, run.id), reverse=True)[skip : skip + limit]

    def results(self, groups: Groups, fingerprint: str, limit: int) -> list[Result]:
        return [found for found in self._results(groups) if found.fingerprint == fingerprint][
            :limit
        ]

    def tallies(self, groups: Groups, hardware: str | None) -> list[Tally]:
        alike: dict[tuple[str, str, str, str | None], list[Result]] = {}
        for r in self._results(groups):
            if hardware in (None, r.hardware):
                alike.setdefault((r.fingerprint, r.title, r.hardware, r.driver), []).append(r)

        def mean(values: list[float | None]) -> float | None:
            return statistics.geometric_mean(known) if (known := [*filter(None, values)]) else None

        return [
            Tally(
                *key,
                len(own),
                sum(r.rounds for r in own),
                sum(not r.speedup for r in own),
                mean([r.speedup for r in own]),
                mean([r.low for r in own]),
            )
            for key, own in alike.items()
        ]

    def pinned(self, groups: Groups) -> set[str]:
        return {fingerprint(stored.version.stack) for stored in self._versions(groups)}

    def add_flag(self, draft: Flag) -> Flag:
        flag = self._append(Flag, self._root / "flags", lambda old: replace(draft, id=len(old) + 1))
        self.note(storage.event_of(flag))
        return flag

    def withdraw(self, flag: Flag, event: Event) -> None:
        if self._create(self._root / "withdrawn" / f"{flag.id}.json", event):
            self.note(event)

    def flags(self) -> list[Flag]:
        gone = _numbers(self._root / "withdrawn")
        return [flag for flag in self._all(Flag, self._root / "flags") if flag.id not in gone]

    def note(self, event: Event) -> None:
        while not self._create(self._root / "audit" / f"{time.time_ns()}.json", event):
            pass

    def events(self, skip: int, limit: int) -> list[Event]:
        numbers = _numbers(folder := self._root / "audit")[::-1][skip : skip + limit]
        return [self._there(Event, folder / f"{number}.json") for number in numbers]

    def _of(self, name: str) -> Path:
        group, _, own = name.partition("/")
        return self._root / "groups" / group / "stacks" / own

    def _groups(self, groups: Groups, every: bool = False) -> tuple[str, ...]:
        found = groups or _listed(self._root / "groups")
        return tuple(
            g for g in found if every or os.access(self._root / "groups" / g, os.R_OK | os.X_OK)
        )

    def _names(self, groups: Groups, every: bool = False) -> list[str]:
        folders = ((g, self._root / "groups" / g / "stacks") for g in self._groups(groups, every))
        return sorted(f"{group}/{name}" for group, folder in folders for name in _listed(folder))

    def _versions(self, groups: Groups) -> Iterator[_VersionFile]:
        for name in self._names(groups):
            yield from self._all(_VersionFile, self._of(name) / "versions")

    def _runs(self, groups: Groups) -> Iterator[_RunFile]:
        for folder in (self._root / "groups" / group / "runs" for group in self._groups(groups)):
            yield from (self._there(_RunFile, folder / name) for name in _listed(folder))

    def _results(self, groups: Groups) -> list[Result]:
        holders: tuple[_VersionFile | _RunFile, ...] = (
            *self._versions(groups),
            *self._runs(groups),
        )
        return list({r.key: r for holder in holders for r in holder.results}.values())

    def _all(self, kind: type[T], folder: Path) -> list[T]:
        return [self._there(kind, folder / f"{number}.json") for number in _numbers(folder)]

    def _append(self, kind: type[T], folder: Path, decide: Callable[[list[T]], T]) -> T:
        """By number and not by listing, which NFS may serve from a stale cache."""
        earlier: list[T] = []
        while True:
            path = folder / f"{len(earlier) + 1}.json"
            if not path.exists() and self._create(path, record := decide(earlier)):
                return record
            earlier.append(self._there(kind, path))

    def _create(self, path: Path, record: Any) -> bool:
        with suppress(FileExistsError):
            with creating(path) as file:
                file.write(json.dumps({"format": FORMAT} | asdict(record)).encode())
            return True
        return False

    def _there(self, kind: type[T], path: Path) -> T:
        if (found := self._read(kind, path)) is None:
            raise Unavailable(f"{path} has gone from the registry", "try again, or restore it")
        return found

    def _read(self, kind: type[T], path: Path) -> T | None:
        if path not in self._seen:
            try:
                data = json.loads(path.read_bytes())
                if data["format"] != FORMAT:
                    raise Unavailable(f"{path} is of format {data['format']}", "upgrade envmatrix")
                self._seen[path] = codec.restore(kind, data)
            except FileNotFoundError:
                return None
            except (ValueError, KeyError, TypeError) as error:
                raise Unavailable(
                    f"{path} is damaged: {error}", "restore it from a backup"
                ) from None
        found: T = self._seen[path]
        return found


def _listed(folder: Path) -> list[str]:
    with suppress(FileNotFoundError):
        return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
    return []


def _numbers(folder: Path) -> list[int]:
    stems = (name.removesuffix(".json") for name in _listed(folder))
    return sorted(int(stem) for stem in stems if stem.isdecimal())
