"""What the rules need of the place where a registry is kept. It checks nothing itself."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from envmatrix.model.recorded_stack import RecordedStack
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
from envmatrix.registry.conditions import EVERY, Condition, Keyword

T = TypeVar("T")

Groups = tuple[str, ...] | None
"""The groups that the caller may see, or None for all."""


@dataclass(frozen=True, kw_only=True)
class VersionQuery:
    """A query selects versions, which come by name and then newest first."""

    groups: Groups
    limit: int
    name: str | None = None
    condition: Condition = EVERY
    latest: bool = False  # only the newest of each name
    after: tuple[str, int] | None = None  # the name and number that the page before ended with


@dataclass(frozen=True, kw_only=True)
class RunQuery:
    """A query selects pushed runs, which come newest first."""

    groups: Groups
    limit: int
    skip: int = 0
    hardware: str = ""  # any part of its name, in any case
    driver: str = ""  # the start of its version
    upgrades: bool = False  # only those


class VersionEntry(NamedTuple):
    """An entry is the little of a version that it takes to rank thousands of them."""

    name: str
    number: int
    fingerprint: str
    checksum: str | None
    minimum_driver: str | None

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.number}"

    @property
    def stack_keys(self) -> set[str]:
        return {self.fingerprint, self.checksum or self.fingerprint}


@dataclass(frozen=True)
class RunContents:
    """The contents of a run are its results, and the stacks that those are of."""

    results: tuple[Result, ...]
    stacks: tuple[RecordedStack, ...]


class Storage(Protocol):
    """A storage keeps a registry's records, in a folder or in a database.

    Each change is whole or absent, lasts once it returns, and enters the audit log.
    """

    def add_version(
        self, draft: Version, pin: str, results: Sequence[Result], files: Sequence[Member]
    ) -> Pushed:
        """Give the draft the next number, unless a version of that name has its content."""

    def pin(self, name: str, number: int | None) -> Pulled | None:
        """A version with its pin. With no number, it is the latest."""

    def versions(self, query: VersionQuery) -> list[Version]: ...

    def entries(self, groups: Groups, condition: Condition) -> list[VersionEntry]:
        """All the versions that meet a condition, in the order that they were pushed."""

    def has_keyword(self, keyword: Keyword) -> bool:
        """Whether any version meets this condition."""

    def members(self, name: str, number: int) -> list[Member]: ...

    def referenced_hashes(self) -> set[str]:
        """The hashes of all versions' files."""

    def moves(self, names: Collection[str]) -> dict[str, list[Move]]:
        """The moves of each name's tags, in the order that they were made."""

    def add_move(self, name: str, decide: Callable[[list[Move]], Move]) -> Move:
        """Nothing comes between the moves that `decide` is given and the one that it makes."""

    def add_run(self, run: Run, document: str, contents: RunContents) -> Run: ...

    def run(self, id: str) -> tuple[Run, str] | None:
        """A run, and the text of its document."""

    def run_facts(self, id: str) -> Run | None: ...

    def runs(self, query: RunQuery) -> list[Run]: ...

    def run_stacks(self) -> dict[str, RecordedStack]:
        """The stacks of the runs' results, by their `stack_key`."""

    def results(self, groups: Groups, stack_keys: Collection[str]) -> list[Result]:
        """The results of these stacks, oldest first, and as `evidence.distinct` counts them."""

    def tallies(
        self,
        groups: Groups,
        *,
        hardware: str | None = None,
        stack_keys: Collection[str] | None = None,
    ) -> list[Tally]: ...

    def hardware(self, groups: Groups) -> list[str]:
        """The models of GPU and CPU that have results."""

    def add_flag(self, draft: Flag) -> Flag:
        """Give the draft its id."""

    def withdraw(self, flag: Flag, event: Event) -> None: ...

    def flags(self) -> list[Flag]: ...

    def add_event(self, event: Event) -> None: ...

    def events(self, skip: int, limit: int) -> list[Event]:
        """The audit log, newest first."""

    def revision(self) -> int:
        """A number that every change raises."""

    def remembered(self, question: Hashable, answer: Callable[[], T]) -> T:
        """The answer, which may be one that was given before, if nothing has changed since."""


def event_of(change: Version | Run | Flag) -> Event:
    if isinstance(change, Version):
        return Event(change.time, change.user, "push", change.reference)
    if isinstance(change, Run):
        return Event(change.time, change.user, "push run", f"{change.id} to {change.group}")
    return Event(change.time, change.user, "flag", f"{change.id}: {change.target}")


def event_of_move(name: str, move: Move) -> Event:
    subject = f"{name}@{move.tag} to {move.number or 'nothing'}"
    return Event(move.time, move.user, "undo tag" if move.is_undo else "tag", subject)


def event_of_files(draft: Version, version: Version, count: int) -> Event:
    return Event(draft.time, draft.user, "add files", f"{count} to {version.reference}")
