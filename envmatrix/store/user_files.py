"""Changing a file that is the user's, and that another process may be changing too."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from envmatrix.model.progress import Progress
from envmatrix.store import atomic


def save(path: Path, data: bytes) -> None:
    """Replace a file's content atomically. Its mode, its group and any link to it stay."""
    path = path.resolve()
    with atomic.replacing(path) as draft, draft.open("wb") as file:
        if path.exists():
            with suppress(PermissionError):  # only a member may give a file to a group
                os.chown(draft, -1, path.stat().st_gid)
            shutil.copymode(path, draft)
        file.write(data)


@contextmanager
def locked(path: Path, progress: Progress, about: Path | None = None) -> Iterator[None]:
    """Wait for others that have locked a file, whatever their home. It is made if it is missing.

    The holder may replace or remove the file. On a file system with no locks, nobody waits.
    """
    import fcntl

    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        # NFS locks only what is open for writing, and a read-only file can still be replaced.
        is_read_only = path.exists() and not os.access(path, os.W_OK)
        with path.open("rb" if is_read_only else "ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                progress.notice(f"Waiting for another envmatrix to finish with {about or path}")
                fcntl.flock(file, fcntl.LOCK_EX)
            except OSError:
                pass
            if path.exists() and os.path.samestat(path.stat(), os.fstat(file.fileno())):
                yield
                return
