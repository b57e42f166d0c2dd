"""What the rules need of the place where a registry is kept. It checks nothing itself."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from envmatrix.model.registry import Event, Flag, Member, Move, Pushed, Result, Run, Tally, Version

Groups = tuple[str, ...] | None
"""Those that the caller may see, or None for all."""


@dataclass(frozen=True)
class VersionQuery:
    groups: Groups
    limit: int
    name: str | None = None
    fingerprint: str | None = None
    needles: tuple[str, ...] = ()  # each must be in the version's `haystack`
    latest: bool = False
    after: tuple[str, int] | None = None


class Storage(Protocol):
    """Each change is whole or absent, lasts once it returns, and enters the audit log."""

    def add_version(
        self, draft: Version, pin: str, results: Sequence[Result], files: Sequence[Member]
    ) -> Pushed:
        """Give it the next number, unless a version of that name has its content."""

    def pin(self, name: str, number: int | None) -> tuple[Version, str] | None: ...

    def versions(self, query: VersionQuery) -> list[Version]: ...

    def members(self, name: str, number: int) -> list[Member]: ...

    def referenced(self) -> set[str]:
        """The hashes of all versions' files."""

    def moves(self, names: Collection[str]) -> dict[str, list[Move]]:
        """In the order that they were made."""

    def add_move(self, name: str, decide: Callable[[list[Move]], Move]) -> Move:
        """Nothing comes between the moves that `decide` is given and the one that it makes."""

    def add_run(self, run: Run, document: str, results: Sequence[Result]) -> Run: ...

    def run(self, id: str) -> tuple[Run, str] | None: ...

    def runs(
        self, groups: Groups, hardware: str | None, driver: str | None, skip: int, limit: int
    ) -> list[Run]: ...

    def results(self, groups: Groups, fingerprint: str, limit: int) -> list[Result]: ...

    def tallies(self, groups: Groups, hardware: str | None) -> list[Tally]: ...

    def pinned(self, groups: Groups) -> set[str]:
        """The fingerprints that some version has."""

    def add_flag(self, draft: Flag) -> Flag: ...

    def withdraw(self, flag: Flag, event: Event) -> None: ...

    def flags(self) -> list[Flag]: ...

    def note(self, event: Event) -> None: ...

    def events(self, skip: int, limit: int) -> list[Event]: ...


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
