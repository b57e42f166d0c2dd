"""A registry's storage in a shared folder. `folder_format.py` has its layout."""

from __future__ import annotations

import itertools
import os
import statistics
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from envmatrix.errors import Unavailable, Unreachable
from envmatrix.model.registry import (
    Event,
    Flag,
    Member,
    Move,
    Pulled,
    Pushed,
    Result,
    Run,
    Tally,
    Version,
    fingerprint,
)
from envmatrix.registry import folder_format, naming, storage
from envmatrix.registry.exclusive_files import creating
from envmatrix.registry.folder_format import (
    MembersFile,
    R,
    RootFile,
    RunFile,
    StoredRecord,
    VersionFile,
)
from envmatrix.registry.storage import Groups, RunQuery, VersionQuery


class FolderStorage:
    """This `Storage` only ever adds files, each at once and whole, so it needs no lock."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._cache: dict[Path, StoredRecord] = {}  # a file never changes
        if not root.is_dir():
            raise Unreachable(
                f"there is no registry folder {root}",
                "check that it is mounted, or make it with mkdir",
            )
        if not _visible_names(root):
            with suppress(PermissionError):  # a reader may be the first to look
                _create(root / "registry.json", RootFile())
        elif not self._read(RootFile, root / "registry.json"):
            raise Unavailable(
                f"{root} has other files, and is not a registry", "name an empty folder"
            )

    def add_version(
        self, draft: Version, pin: str, results: Sequence[Result], files: Sequence[Member]
    ) -> Pushed:
        folder = self._stack_folder(draft.name)
        # Whoever takes a number has read every version below it, so no content gets two.
        for number in itertools.count(1):
            path = folder / "versions" / f"{number}.json"
            record = VersionFile(replace(draft, number=number), pin, tuple(results))
            is_new = not path.exists() and _create(path, record)
            if is_new:
                self.add_event(storage.event_of(record.version))
            version = self._require(VersionFile, path).version
            if version.content == draft.content:
                break
        added = tuple(set(files) - set(self.members(draft.name, version.number)))
        if added:
            members = MembersFile(version.number, added)
            self._append(MembersFile, folder / "files", lambda _: members)
            self.add_event(storage.event_of_files(draft, version, len(added)))
        return Pushed(version, is_new=is_new)

    def pin(self, name: str, number: int | None) -> Pulled | None:
        folder = self._stack_folder(name) / "versions"
        if number is None:
            number = max(_numbers(folder), default=0)
        found = self._read(VersionFile, folder / f"{number}.json")
        return Pulled(found.version, found.pin) if found else None

    def versions(self, query: VersionQuery) -> list[Version]:
        fitting = (version for version in self._candidates(query) if _fits(version, query))
        return list(itertools.islice(fitting, query.limit))

    def members(self, name: str, number: int) -> list[Member]:
        batches = self._numbered(MembersFile, self._stack_folder(name) / "files")
        found = {file for batch in batches if batch.number == number for file in batch.files}
        return sorted(found, key=lambda file: file.name)

    def referenced_hashes(self) -> set[str]:
        """A group that cannot be read raises, since its files would look unreferenced."""
        hashes: set[str] = set()
        for name in self._names(_visible_names(self._root / "groups")):
            for batch in self._numbered(MembersFile, self._stack_folder(name) / "files"):
                hashes.update(file.sha256 for file in batch.files)
        return hashes

    def moves(self, names: Collection[str]) -> dict[str, list[Move]]:
        return {name: self._numbered(Move, self._stack_folder(name) / "moves") for name in names}

    def add_move(self, name: str, decide: Callable[[list[Move]], Move]) -> Move:
        move = self._append(Move, self._stack_folder(name) / "moves", decide)
        self.add_event(storage.event_of_move(name, move))
        return move

    def add_run(self, run: Run, document: str, results: Sequence[Result]) -> Run:
        path = self._group_folder(run.group) / "runs" / f"{run.id}.json"
        if _create(path, RunFile(run, document, tuple(results))):
            self.add_event(storage.event_of(run))
        return self._require(RunFile, path).run

    def run(self, id: str) -> tuple[Run, str] | None:
        for group in self._readable(None):
            if found := self._read(RunFile, self._group_folder(group) / "runs" / f"{id}.json"):
                return found.run, found.document
        return None

    def runs(self, query: RunQuery) -> list[Run]:
        found = [
            file.run
            for file in self._run_files(query.groups)
            if query.hardware.lower() in file.run.hardware.lower()
            and (file.run.driver or "").startswith(query.driver)
        ]
        found.sort(key=lambda run: (run.time, run.id), reverse=True)
        return found[query.skip : query.skip + query.limit]

    def results(self, groups: Groups, fingerprint: str, limit: int) -> list[Result]:
        found = [result for result in self._results(groups) if result.fingerprint == fingerprint]
        return found[:limit]

    def tallies(self, groups: Groups, hardware: str | None) -> list[Tally]:
        alike: dict[tuple[str, str, str, str | None], list[Result]] = {}
        for result in self._results(groups):
            if hardware in (None, result.hardware):
                key = (result.fingerprint, result.title, result.hardware, result.driver)
                alike.setdefault(key, []).append(result)
        return [_tally(results) for results in alike.values()]

    def pinned_fingerprints(self, groups: Groups) -> set[str]:
        return {fingerprint(file.version.stack) for file in self._version_files(groups)}

    def add_flag(self, draft: Flag) -> Flag:
        flag = self._append(Flag, self._root / "flags", lambda old: replace(draft, id=len(old) + 1))
        self.add_event(storage.event_of(flag))
        return flag

    def withdraw(self, flag: Flag, event: Event) -> None:
        if _create(self._root / "withdrawn" / f"{flag.id}.json", event):
            self.add_event(event)

    def flags(self) -> list[Flag]:
        withdrawn = _numbers(self._root / "withdrawn")
        flags = self._numbered(Flag, self._root / "flags")
        return [flag for flag in flags if flag.id not in withdrawn]

    def add_event(self, event: Event) -> None:
        while not _create(self._root / "audit" / f"{time.time_ns()}.json", event):
            pass

    def events(self, skip: int, limit: int) -> list[Event]:
        folder = self._root / "audit"
        newest_first = _numbers(folder)[::-1]
        page = newest_first[skip : skip + limit]
        return [self._require(Event, folder / f"{number}.json") for number in page]

    def _group_folder(self, group: str) -> Path:
        return self._root / "groups" / group

    def _stack_folder(self, name: str) -> Path:
        group, _, stack = name.partition("/")
        return self._group_folder(group) / "stacks" / stack

    def _readable(self, groups: Groups) -> list[str]:
        """The groups whose folders this user may open."""
        found = groups or _visible_names(self._root / "groups")
        return [group for group in found if os.access(self._group_folder(group), os.R_OK | os.X_OK)]

    def _names(self, groups: Iterable[str]) -> list[str]:
        return sorted(
            f"{group}/{stack}"
            for group in groups
            for stack in _visible_names(self._group_folder(group) / "stacks")
        )

    def _candidates(self, query: VersionQuery) -> Iterator[Version]:
        """The versions that a query may select, as far as names and numbers tell."""
        names = [query.name] if query.name else self._names(self._readable(query.groups))
        for name in names:
            folder = self._stack_folder(name) / "versions"
            newest_first = _numbers(folder)[::-1]
            for number in newest_first[:1] if query.latest else newest_first:
                if not query.after or _comes_after(name, number, query.after):
                    yield self._require(VersionFile, folder / f"{number}.json").version

    def _version_files(self, groups: Groups) -> Iterator[VersionFile]:
        for name in self._names(self._readable(groups)):
            yield from self._numbered(VersionFile, self._stack_folder(name) / "versions")

    def _run_files(self, groups: Groups) -> Iterator[RunFile]:
        for group in self._readable(groups):
            folder = self._group_folder(group) / "runs"
            for name in _visible_names(folder):
                yield self._require(RunFile, folder / name)

    def _results(self, groups: Groups) -> list[Result]:
        """Each result once, though a run and a pin's evidence may both hold it."""
        files: list[VersionFile | RunFile] = [
            *self._version_files(groups),
            *self._run_files(groups),
        ]
        by_key = {result.key: result for file in files for result in file.results}
        return list(by_key.values())

    def _numbered(self, kind: type[R], folder: Path) -> list[R]:
        return [self._require(kind, folder / f"{number}.json") for number in _numbers(folder)]

    def _append(self, kind: type[R], folder: Path, decide: Callable[[list[R]], R]) -> R:
        """Add the record that `decide` makes of the earlier ones, under the next number.

        It counts up and does not list the folder, since NFS may serve a listing from a stale cache.
        """
        earlier: list[R] = []
        while True:
            path = folder / f"{len(earlier) + 1}.json"
            if not path.exists():
                record = decide(earlier)
                if _create(path, record):
                    return record
            earlier.append(self._require(kind, path))

    def _require(self, kind: type[R], path: Path) -> R:
        found = self._read(kind, path)
        if found is None:
            raise Unavailable(f"{path} has gone from the registry", "try again, or restore it")
        return found

    def _read(self, kind: type[R], path: Path) -> R | None:
        if path in self._cache:
            return cast(R, self._cache[path])
        found = folder_format.read(kind, path)
        if found is not None:
            self._cache[path] = found
        return found


def _create(path: Path, record: StoredRecord) -> bool:
    """Write a record, unless another writer came first. Returns whether it did."""
    try:
        with creating(path) as file:
            file.write(folder_format.encode(record))
    except FileExistsError:
        return False
    return True


def _comes_after(name: str, number: int, last: tuple[str, int]) -> bool:
    last_name, last_number = last
    return name > last_name or (name == last_name and number < last_number)


def _fits(version: Version, query: VersionQuery) -> bool:
    if query.fingerprint and query.fingerprint != fingerprint(version.stack):
        return False
    return all(term in naming.search_text(version) for term in query.terms)


def _tally(results: list[Result]) -> Tally:
    """The sum of results that are all of one stack, one GPU model and one driver."""
    first = results[0]
    speedups = [result.speedup for result in results if result.speedup]
    lows = [result.low for result in results if result.low]
    return Tally(
        fingerprint=first.fingerprint,
        title=first.title,
        hardware=first.hardware,
        driver=first.driver,
        results=len(results),
        rounds=sum(result.rounds for result in results),
        failures=len(results) - len(speedups),
        speedup=statistics.geometric_mean(speedups) if speedups else None,
        low=statistics.geometric_mean(lows) if lows else None,
    )


def _visible_names(folder: Path) -> list[str]:
    """What a folder holds, without drafts and other hidden files. A missing folder is empty."""
    try:
        return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
    except FileNotFoundError:
        return []


def _numbers(folder: Path) -> list[int]:
    stems = (name.removesuffix(".json") for name in _visible_names(folder))
    return sorted(int(stem) for stem in stems if stem.isdecimal())
