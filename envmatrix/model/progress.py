"""How long jobs tell the user what they are doing."""

from __future__ import annotations

from typing import Protocol


class Progress(Protocol):
    def say(self, text: str) -> None:
        """A line worth keeping: a notice, or a finished stage."""

    def status(self, text: str, remaining: float | None = None) -> None:
        """What is happening now, and the seconds left if they are known."""


class Silent:
    def say(self, text: str) -> None:
        pass

    def status(self, text: str, remaining: float | None = None) -> None:
        pass
