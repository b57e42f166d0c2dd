"""The folder in which a worker and the processes of its script find each other."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path
from typing import Any

# What any process of the script may tell, before one has taken a step.
IMPORTED = "imported"  # a framework
CALLED = "called"  # a model
DISTRIBUTED = "distributed"


class Meeting:
    """The first process to end a step claims the meeting, and then answers the requests."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.requests = folder / "requests"
        self.replies = folder / "replies"
        self._claim = folder / "claim"

    def prepare(self) -> None:
        os.mkfifo(self.requests)
        os.mkfifo(self.replies)

    def tell(self, fact: str) -> None:
        (self.folder / fact).touch()

    def was_told(self, fact: str) -> bool:
        return (self.folder / fact).exists()

    def claim(self) -> bool:
        """False if another process was first."""
        try:
            self._claim.symlink_to(str(os.getpid()))
        except FileExistsError:
            return False
        return True

    def claimant(self) -> int | None:
        return int(os.readlink(self._claim)) if self._claim.is_symlink() else None

    def tell_error(self, reply: dict[str, Any]) -> None:
        """This process has raised an exception that nothing caught."""
        draft = self.folder / f"draft-{os.getpid()}"
        draft.write_text(json.dumps(reply))
        draft.rename(self.folder / f"error-{time.monotonic_ns():020}-{os.getpid()}")

    def first_error(self, process: int | None = None) -> dict[str, Any] | None:
        """A launcher raises too, but only after the process that it launched."""
        paths = sorted(self.folder.glob(f"error-*-{process or '*'}"))
        return json.loads(paths[0].read_text()) if paths else None
