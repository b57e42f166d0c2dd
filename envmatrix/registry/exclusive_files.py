"""Creating a file in a folder that many users share: whole, at most once, and with no lock."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from envmatrix.store.filesystem import NO_LINKS

PLACEHOLDER = ".keep"
"""Every folder is made with this file in it."""


def _make_folder(path: Path) -> None:
    """A folder gets its parent's permissions whatever the umask, so that others can write too."""
    if path.is_dir():
        return
    _make_folder(path.parent)
    draft = path.with_name(f".{os.urandom(8).hex()}")
    draft.mkdir()
    draft.chmod(path.parent.stat().st_mode & 0o7777)
    (draft / PLACEHOLDER).touch()  # renaming would replace a rival's folder, were that empty
    try:
        draft.rename(path)
    except OSError:
        (draft / PLACEHOLDER).unlink()
        draft.rmdir()
        if not path.is_dir():
            raise


@contextmanager
def creating(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears whole. Raises FileExistsError if another writer came first.

    A hard link is the one exclusive operation that every NFS gets right, and it needs no lock.
    """
    _make_folder(path.parent)
    draft = path.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fchmod(file.fileno(), path.parent.stat().st_mode & 0o444)
            os.fsync(file.fileno())
        _publish(draft, path)
        folder = os.open(path.parent, os.O_RDONLY)
        with suppress(OSError):
            os.fsync(folder)
        os.close(folder)
    finally:
        draft.unlink(missing_ok=True)


def _publish(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except FileExistsError:
        if draft.stat().st_nlink < 2:  # NFS reports this too if only its reply was lost
            raise
    except OSError as error:
        if error.errno not in NO_LINKS:
            raise
        _publish_by_renames(draft, path)
    else:
        if path.is_symlink():  # BeeGFS can be set to make one for a hard link. The name is ours
            draft.replace(path)


def _publish_by_renames(draft: Path, path: Path) -> None:
    """Without hard links, the exclusive operation is renaming a folder: it replaces no full one.

    Each writer puts its draft into a folder of its own, and tries to rename that to the file's one
    staging folder. Any writer moves whichever draft is staged to its place, so one that was killed
    holds nobody up.
    """
    own = draft.with_suffix(".own")
    staging = path.with_name(f".{path.name}.gate")  # every release must use this very name
    own.mkdir()
    try:
        own.chmod(path.parent.stat().st_mode & 0o7777)
        draft.rename(own / draft.name)
        while not path.exists():
            try:
                own.rename(staging)
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOENT):
                    raise
            with suppress(FileNotFoundError):  # another writer was quicker
                for waiting in list(staging.iterdir()):
                    # A latecomer enters only after the first has left for `path`, and so stays.
                    if not path.exists():
                        waiting.rename(path)
            if not own.exists():
                break
        if (own / draft.name).exists() or (staging / draft.name).exists():
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
    finally:
        shutil.rmtree(own, ignore_errors=True)
        (staging / draft.name).unlink(missing_ok=True)
        with suppress(OSError):
            staging.rmdir()
