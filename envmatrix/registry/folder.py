"""A registry's storage in a shared folder. `folder_format.py` has its layout."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from envmatrix.errors import Unavailable, Unreachable
from envmatrix.model.recorded_stack import RecordedStack, fingerprint, stack_keys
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
)
from envmatrix.registry import conditions, evidence, naming, storage, tags
from envmatrix.registry.conditions import AllOf, AnyOf, Condition, Keyword, MeasuredOn, Not, Phrase
from envmatrix.registry.folder_format import MembersFile, RootFile, RunFile, VersionFile
from envmatrix.registry.folder_records import FolderRecords, create, numbers, visible_names
from envmatrix.registry.storage import Groups, RunContents, RunQuery, T, VersionEntry, VersionQuery


class FolderStorage:
    """This `Storage` only ever adds files, each at once and whole, so it needs no lock."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._records = FolderRecords()
        self._keywords: dict[tuple[str, tuple[str, ...]], set[str]] = {}  # by reference and tags
        if not root.is_dir():
            raise Unreachable(
                f"there is no registry folder {root}",
                "check that it is mounted, or make it with mkdir",
            )
        if not visible_names(root):
            with suppress(PermissionError):  # a reader may be the first to look
                create(root / "registry.json", RootFile())
        elif not self._records.read(RootFile, root / "registry.json"):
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
            is_new = not path.exists() and create(path, record)
            if is_new:
                self.add_event(storage.event_of(record.version))
            version = self._records.require(VersionFile, path).version
            if version.content == draft.content:
                break
        added = tuple(set(files) - set(self.members(draft.name, version.number)))
        if added:
            members = MembersFile(version.number, added)
            self._records.append(MembersFile, folder / "files", lambda _: members)
            self.add_event(storage.event_of_files(draft, version, len(added)))
        return Pushed(version, is_new=is_new)

    def pin(self, name: str, number: int | None) -> Pulled | None:
        folder = self._stack_folder(name) / "versions"
        if number is None:
            number = max(numbers(folder), default=0)
        found = self._records.read(VersionFile, folder / f"{number}.json")
        return Pulled(found.version, found.pin) if found else None

    def versions(self, query: VersionQuery) -> list[Version]:
        meets = self._test(query.groups, query.condition)
        return list(itertools.islice(filter(meets, self._candidates(query)), query.limit))

    def entries(self, groups: Groups, condition: Condition) -> list[VersionEntry]:
        every = (file.version for file in self._version_files(groups))
        found = sorted(filter(self._test(groups, condition), every), key=lambda one: one.time)
        return [
            VersionEntry(v.name, v.number, fingerprint(v.stack), v.stack.checksum, v.minimum_driver)
            for v in found
        ]

    def has_keyword(self, keyword: Keyword) -> bool:
        return bool(self.versions(VersionQuery(groups=None, limit=1, condition=keyword)))

    def members(self, name: str, number: int) -> list[Member]:
        batches = self._records.numbered(MembersFile, self._stack_folder(name) / "files")
        found = {file for batch in batches if batch.number == number for file in batch.files}
        return sorted(found, key=lambda file: file.name)

    def referenced_hashes(self) -> set[str]:
        """A group that cannot be read raises, since its files would look unreferenced."""
        hashes: set[str] = set()
        for name in self._names(visible_names(self._root / "groups")):
            for batch in self._records.numbered(MembersFile, self._stack_folder(name) / "files"):
                hashes.update(file.sha256 for file in batch.files)
        return hashes

    def moves(self, names: Collection[str]) -> dict[str, list[Move]]:
        return {
            name: self._records.numbered(Move, self._stack_folder(name) / "moves") for name in names
        }

    def add_move(self, name: str, decide: Callable[[list[Move]], Move]) -> Move:
        move = self._records.append(Move, self._stack_folder(name) / "moves", decide)
        self.add_event(storage.event_of_move(name, move))
        return move

    def add_run(self, run: Run, document: str, contents: RunContents) -> Run:
        path = self._group_folder(run.group) / "runs" / f"{run.id}.json"
        if create(path, RunFile(run, document, contents.results, contents.stacks)):
            self.add_event(storage.event_of(run))
        return self._records.require(RunFile, path).run

    def run(self, id: str) -> tuple[Run, str] | None:
        for group in self._readable(None):
            if found := self._records.read(
                RunFile, self._group_folder(group) / "runs" / f"{id}.json"
            ):
                return found.run, found.document
        return None

    def run_facts(self, id: str) -> Run | None:
        found = self.run(id)
        return found[0] if found else None

    def runs(self, query: RunQuery) -> list[Run]:
        found = [
            file.run
            for file in self._run_files(query.groups)
            if query.hardware.lower() in file.run.hardware.lower()
            and (file.run.driver or "").startswith(query.driver)
            and (file.run.is_upgrade or not query.upgrades)
        ]
        found.sort(key=lambda run: (run.time, run.id), reverse=True)
        return found[query.skip : query.skip + query.limit]

    def run_stacks(self) -> dict[str, RecordedStack]:
        every = (stack for file in self._run_files(None) for stack in file.stacks or ())
        return {stack.checksum or fingerprint(stack): stack for stack in every}

    def results(self, groups: Groups, stack_keys: Collection[str]) -> list[Result]:
        return [result for result in self._results(groups) if result.stack_key in stack_keys]

    def tallies(
        self,
        groups: Groups,
        *,
        hardware: str | None = None,
        stack_keys: Collection[str] | None = None,
    ) -> list[Tally]:
        found = self._results(groups) if stack_keys is None else self.results(groups, stack_keys)
        return evidence.tallies(result for result in found if hardware in (None, result.hardware))

    def hardware(self, groups: Groups) -> list[str]:
        return sorted({result.hardware for result in self._results(groups)})

    def add_flag(self, draft: Flag) -> Flag:
        flag = self._records.append(
            Flag, self._root / "flags", lambda old: replace(draft, id=len(old) + 1)
        )
        self.add_event(storage.event_of(flag))
        return flag

    def withdraw(self, flag: Flag, event: Event) -> None:
        if create(self._root / "withdrawn" / f"{flag.id}.json", event):
            self.add_event(event)

    def flags(self) -> list[Flag]:
        withdrawn = numbers(self._root / "withdrawn")
        flags = self._records.numbered(Flag, self._root / "flags")
        return [self._with_checksum(flag) for flag in flags if flag.id not in withdrawn]

    def add_event(self, event: Event) -> None:
        while not create(self._root / "audit" / f"{time.time_ns()}.json", event):
            pass

    def events(self, skip: int, limit: int) -> list[Event]:
        folder = self._root / "audit"
        newest_first = numbers(folder)[::-1]
        page = newest_first[skip : skip + limit]
        return [self._records.require(Event, folder / f"{number}.json") for number in page]

    def revision(self) -> int:
        return len(numbers(self._root / "audit"))

    def remembered(self, question: Hashable, answer: Callable[[], T]) -> T:
        """A folder is opened for one command, which has little to gain by remembering."""
        return answer()

    def _with_checksum(self, flag: Flag) -> Flag:
        """The first release stored only the fingerprint of a flagged version."""
        if flag.checksum or not flag.fingerprint:
            return flag
        name, number = naming.reference(flag.target)
        with suppress(PermissionError):
            if pulled := self.pin(name, int(number)):
                return replace(flag, checksum=pulled.version.stack.checksum)
        return flag

    def _test(self, groups: Groups, whole: Condition) -> Callable[[Version], bool]:
        """A function that tells whether a version meets a condition."""

        @cache
        def current_tags(name: str) -> dict[str, int]:
            return tags.current(self.moves([name])[name])

        @cache
        def measured_on(hardware: tuple[str, ...]) -> set[str]:
            return {one.stack_key for one in self._results(groups) if one.hardware in hardware}

        def meets(version: Version, condition: Condition = whole) -> bool:
            match condition:
                case Keyword(prefixes):
                    own = self._keywords_of(tags.attach(version, current_tags(version.name)))
                    return any(keyword.startswith(prefixes) for keyword in own)
                case Phrase(needle):
                    return needle in conditions.haystack(version)
                case MeasuredOn(hardware):
                    return bool(stack_keys(version.stack) & measured_on(hardware))
                case AnyOf(parts):
                    return any(meets(version, part) for part in parts)
                case AllOf(parts):
                    return all(meets(version, part) for part in parts)
                case Not(part):
                    return not meets(version, part)

        return meets

    def _keywords_of(self, version: Version) -> set[str]:
        key = (version.reference, version.tags)
        if key not in self._keywords:
            self._keywords[key] = conditions.keywords(version)
        return self._keywords[key]

    def _group_folder(self, group: str) -> Path:
        return self._root / "groups" / group

    def _stack_folder(self, name: str) -> Path:
        group, _, stack = name.partition("/")
        return self._group_folder(group) / "stacks" / stack

    def _readable(self, groups: Groups) -> list[str]:
        """The groups whose folders this user may open."""
        found = groups or visible_names(self._root / "groups")
        return [group for group in found if os.access(self._group_folder(group), os.R_OK | os.X_OK)]

    def _names(self, groups: Iterable[str]) -> list[str]:
        return sorted(
            f"{group}/{stack}"
            for group in groups
            for stack in visible_names(self._group_folder(group) / "stacks")
        )

    def _candidates(self, query: VersionQuery) -> Iterator[Version]:
        """The versions that a query may select, as far as names and numbers tell."""
        names = [query.name] if query.name else self._names(self._readable(query.groups))
        for name in names:
            folder = self._stack_folder(name) / "versions"
            newest_first = numbers(folder)[::-1]
            for number in newest_first[:1] if query.latest else newest_first:
                if not query.after or _comes_after(name, number, query.after):
                    yield self._records.require(VersionFile, folder / f"{number}.json").version

    def _version_files(self, groups: Groups) -> Iterator[VersionFile]:
        for name in self._names(self._readable(groups)):
            yield from self._records.numbered(VersionFile, self._stack_folder(name) / "versions")

    def _run_files(self, groups: Groups) -> Iterator[RunFile]:
        for group in self._readable(groups):
            folder = self._group_folder(group) / "runs"
            for name in visible_names(folder):
                yield self._records.require(RunFile, folder / name)

    def _results(self, groups: Groups) -> list[Result]:
        dated = [(file.version.time, file.results) for file in self._version_files(groups)]
        dated += [(file.run.time, file.results) for file in self._run_files(groups)]
        dated.sort(key=lambda pair: pair[0])
        return evidence.distinct(result for _, results in dated for result in results)


def _comes_after(name: str, number: int, last: tuple[str, int]) -> bool:
    last_name, last_number = last
    return name > last_name or (name == last_name and number < last_number)
