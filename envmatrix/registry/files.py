"""The wheels and conda packages that a registry keeps, so that a pin outlives its index."""

from __future__ import annotations

import hashlib
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import IO

from envmatrix.errors import BadInput
from envmatrix.model import units
from envmatrix.model.registry import Cleaned
from envmatrix.registry import naming
from envmatrix.registry.exclusive_files import PLACEHOLDER, creating

MAX_BYTES = 8_000_000_000

_GRACE_SECONDS = 86400  # a push uploads its files first, and names them only at its end


class FileStore:
    """The store keeps each file once, under its SHA-256 hash."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, sha256: str) -> Path:
        return self._folder / naming.sha256(sha256)[:2] / sha256

    def size(self, sha256: str) -> int | None:
        path = self.path(sha256)
        return path.stat().st_size if path.is_file() else None

    def add(self, sha256: str, source: IO[bytes]) -> bool:
        """Store a file if it has that hash. Returns whether it is new."""
        was_there = self.path(sha256).exists()
        checksum = hashlib.sha256()
        with suppress(FileExistsError), creating(self.path(sha256)) as file:
            while block := source.read(1 << 20):
                checksum.update(block)
                if file.tell() + file.write(block) > MAX_BYTES:
                    raise BadInput(f"the file is over the limit of {units.size(MAX_BYTES)}")
            if checksum.hexdigest() != sha256:
                raise BadInput(f"the file's hash is {checksum.hexdigest()}, and not {sha256}")
        return not was_there

    def clean(self, referenced: Collection[str]) -> Cleaned:
        """Remove the old files that are not referenced, and the drafts of killed uploads."""
        sizes = []
        for path in self._folder.glob("*/*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                is_old = time.time() - status.st_mtime > _GRACE_SECONDS
                if is_old and path.is_dir():
                    shutil.rmtree(path)
                elif is_old and path.name != PLACEHOLDER and path.name not in referenced:
                    path.unlink()
                    sizes.append(status.st_size)
        return Cleaned(files=len(sizes), size=sum(sizes))
