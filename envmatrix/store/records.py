"""Writing files so that a reader sees all of one or none of it, and small versioned records."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

FORMAT = 1


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft, which takes the place of a file or an empty folder if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT) and not error.filename:
            error.filename = str(path)  # a failed write does not say which file it was to
        raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def copy(source: IO[bytes], path: Path) -> str:
    """Stream into a file. Gives the SHA-256 hash of what was written."""
    checksum = hashlib.sha256()
    with path.open("wb") as target:
        while block := source.read(1 << 20):
            checksum.update(block)
            target.write(block)
    return checksum.hexdigest()


def write(path: Path, record: Mapping[str, Any]) -> None:
    with replacing(path) as draft:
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


def sha256(path: Path) -> str:
    with path.open("rb") as source:
        return copy(source, Path(os.devnull))


def last_line(log: Path) -> str:
    return log.read_text(errors="replace").strip().rpartition("\n")[2]
