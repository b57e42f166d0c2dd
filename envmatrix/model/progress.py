"""How long jobs tell the user what they are doing."""

from __future__ import annotations

from typing import Protocol


class Progress(Protocol):
    """A workflow reports through this. The command prints the lines, and the API logs them."""

    def status(self, text: str, remaining: float | None = None) -> None:
        """Say what is happening now, and the seconds left if they are known."""

    def notice(self, text: str) -> None:
        """Say something that is worth keeping, such as that a stage has finished."""

    def warning(self, text: str) -> None:
        """Say that something may harm the user or mislead them."""


class Silent:
    def status(self, text: str, remaining: float | None = None) -> None:
        pass

    def notice(self, text: str) -> None:
        pass

    def warning(self, text: str) -> None:
        pass
