"""Hashing files that may be too large for memory."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import IO

_BLOCK = 1 << 20


def sha256(path: Path) -> str:
    return of_file(path, "sha256")


def of_file(path: Path, algorithm: str) -> str:
    checksum = hashlib.new(algorithm, usedforsecurity=False)  # or a FIPS host refuses md5
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            checksum.update(block)
    return checksum.hexdigest()


def copy(source: IO[bytes], path: Path) -> str:
    """Stream into a file. Gives the SHA-256 hash of what was written."""
    checksum = hashlib.sha256()
    with path.open("wb") as target:
        while block := source.read(_BLOCK):
            checksum.update(block)
            target.write(block)
    return checksum.hexdigest()
