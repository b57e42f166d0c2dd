"""What the rules need of the place where a registry is kept. It checks nothing itself."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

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

Groups = tuple[str, ...] | None
"""The groups that the caller may see, or None for all."""


@dataclass(frozen=True, kw_only=True)
class VersionQuery:
    """A query selects versions, which come by name and then newest first."""

    groups: Groups
    limit: int
    name: str | None = None
    fingerprint: str | None = None
    terms: tuple[str, ...] = ()  # each must be in the version's `naming.search_text`
    latest: bool = False  # only the newest of each name
    after: tuple[str, int] | None = None  # the name and number that the page before ended with


@dataclass(frozen=True, kw_only=True)
class RunQuery:
    """A query selects pushed runs, which come newest first."""

    groups: Groups
    hardware: str  # any part of its name, in any case
    driver: str  # the start of its version
    skip: int
    limit: int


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

    def members(self, name: str, number: int) -> list[Member]: ...

    def referenced_hashes(self) -> set[str]:
        """The hashes of all versions' files."""

    def moves(self, names: Collection[str]) -> dict[str, list[Move]]:
        """The moves of each name's tags, in the order that they were made."""

    def add_move(self, name: str, decide: Callable[[list[Move]], Move]) -> Move:
        """Nothing comes between the moves that `decide` is given and the one that it makes."""

    def add_run(self, run: Run, document: str, results: Sequence[Result]) -> Run: ...

    def run(self, id: str) -> tuple[Run, str] | None:
        """A run, and the text of its document."""

    def runs(self, query: RunQuery) -> list[Run]: ...

    def results(self, groups: Groups, fingerprint: str, limit: int) -> list[Result]: ...

    def tallies(self, groups: Groups, hardware: str | None) -> list[Tally]: ...

    def pinned_fingerprints(self, groups: Groups) -> set[str]:
        """The fingerprints that some version has."""

    def add_flag(self, draft: Flag) -> Flag:
        """Give the draft its id."""

    def withdraw(self, flag: Flag, event: Event) -> None: ...

    def flags(self) -> list[Flag]: ...

    def add_event(self, event: Event) -> None: ...

    def events(self, skip: int, limit: int) -> list[Event]:
        """The audit log, newest first."""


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
