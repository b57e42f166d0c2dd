"""Small JSON records with a format's number, of which a reader sees all or nothing."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from envmatrix.store import atomic

FORMAT = 1


def write(path: Path, record: Mapping[str, Any]) -> None:
    with atomic.replacing(path) as draft:
        draft.write_text(json.dumps({"format": FORMAT, **record}, default=str), encoding="utf-8")


def read(path: Path) -> dict[str, Any] | None:
    """The record, or None if it is missing, damaged or of another format."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not isinstance(record, dict) or record.pop("format", None) != FORMAT:
        return None
    return record
