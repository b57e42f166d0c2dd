"""Reading the logs of other processes."""

from __future__ import annotations

from pathlib import Path


def last_line(log: Path) -> str:
    return log.read_text(errors="replace").strip().rpartition("\n")[2]
