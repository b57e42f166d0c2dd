"""What every way of reading a command's output has in common."""

from __future__ import annotations

from typing import Any, NamedTuple

from .output import Line

# Lines that come closer together than this were held up in a buffer, or are too close to time.
SHORTEST_GAP = 0.02


class Stretch(NamedTuple):
    """Some steps of a progress bar, and the seconds that they took together."""

    steps: float
    seconds: float


class Reader:
    """A reader is given each line. This base class finds nothing, as a bare command needs."""

    def __init__(self) -> None:
        self.first_step_at: float | None = None  # in seconds since the launch
        self.progress = 0  # grows whenever the output shows that the command has got on

    def read(self, line: Line) -> None:
        pass

    def finish(self) -> None:
        """The output has ended."""

    @property
    def samples(self) -> int:
        return 0

    @property
    def steps(self) -> int:
        """How many steps the command is known to have taken."""
        return 0

    def found(self) -> dict[str, Any]:
        """The reader's part of the reply."""
        return {}

    def _note_step(self, line: Line) -> None:
        self.progress += 1
        if self.first_step_at is None:
            self.first_step_at = line.at


class BarReader(Reader):
    """A reader of a progress bar finds stretches of steps."""

    @property
    def stretches(self) -> list[Stretch]:
        raise NotImplementedError

    @property
    def samples(self) -> int:
        return len(self.stretches)

    def found(self) -> dict[str, Any]:
        return {"stretches": [stretch._asdict() for stretch in self.stretches]}
