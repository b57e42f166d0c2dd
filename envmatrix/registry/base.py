"""What every registry offers, whether it is a folder or a server."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import IO, Any, Protocol

from envmatrix.model.registry import (
    Caller,
    Cleaned,
    Details,
    EventPage,
    Flag,
    Flagging,
    FlagHits,
    Move,
    Pulled,
    Push,
    Pushed,
    Recommendation,
    Run,
    RunPage,
    VersionDiff,
    VersionPage,
)


class Registry(Protocol):
    """A registry keeps a lab's pins as numbered versions, with their files, runs and flags.

    A `reference` is a name with a number or a tag, such as vision/baseline@stable. `after` is the
    `next` of the page before.
    """

    def whoami(self) -> Caller: ...

    def push(self, name: str, push: Push) -> Pushed:
        """Store the next version, unless one has this content. Its files are added either way."""

    def pull(self, reference: str) -> Pulled: ...

    def show(self, reference: str) -> Details: ...

    def history(self, name: str, after: str | None = None) -> VersionPage:
        """A name's versions, newest first."""

    def compare(self, before: str, after: str) -> VersionDiff: ...

    def versions(
        self, search: str, *, latest: bool = False, after: str | None = None
    ) -> VersionPage:
        """The versions that fit a search, by name and then newest first.

        With `latest`, only the newest version of each name counts.
        """

    def tag(self, name: str, tag: str, number: int | None) -> Move:
        """Point a tag at a version, or at none."""

    def undo(self, name: str, tag: str) -> Move:
        """Put a tag back where it was before its last move."""

    def has_file(self, sha256: str) -> bool: ...

    def add_file(self, sha256: str, source: IO[bytes]) -> None: ...

    def file(self, reference: str, sha256: str) -> AbstractContextManager[IO[bytes]]: ...

    def add_run(self, group: str, document: dict[str, Any]) -> Run: ...

    def runs(self, hardware: str | None, driver: str | None, after: str | None) -> RunPage: ...

    def run(self, id: str) -> dict[str, Any]: ...

    def recommend(self, hardware: str, driver: str | None) -> Recommendation: ...

    def flag(self, flagging: Flagging) -> Flag: ...

    def withdraw(self, id: int) -> Flag:
        """Take a flag back."""

    def flags(self) -> tuple[Flag, ...]: ...

    def flag_hits(self) -> tuple[FlagHits, ...]:
        """Each flag, with the versions that it hits."""

    def audit(self, after: str | None) -> EventPage: ...

    def clean(self) -> Cleaned:
        """Remove the files that no version names."""
