"""Wheels and conda packages in a folder, once each by hash, and how a shared folder is written."""

from __future__ import annotations

import errno
import hashlib
import os
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from envmatrix.errors import BadInput
from envmatrix.model import units
from envmatrix.model.registry import Cleaned
from envmatrix.registry import naming
from envmatrix.store.filesystem import NO_LINKS

MOST_BYTES = 8_000_000_000

_GRACE = 86400  # a push uploads its files first, and names them only at its end


def make_folder(path: Path) -> None:
    """With its parent's permissions, whatever this user's umask, so that the next can write too."""
    if not path.is_dir():
        make_folder(path.parent)
        mode, draft = path.parent.stat().st_mode & 0o7777, path.with_name(f".{os.urandom(8).hex()}")
        draft.mkdir()
        draft.chmod(mode)
        (draft / ".keep").touch()  # renaming would replace a rival's folder, were that empty
        try:
            draft.rename(path)
        except OSError:
            (draft / ".keep").unlink()
            draft.rmdir()
            if not path.is_dir():
                raise


@contextmanager
def creating(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears whole. Raises FileExistsError if another writer came first.

    A hard link is the one exclusive operation that every NFS gets right, and it needs no lock.
    """
    make_folder(path.parent)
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
    """Without hard links, the exclusive step is a rename of a folder: it replaces no full one.

    The draft goes into a gate of the file's own, and from there to its place. Any writer does that
    second step for whoever is in the gate, so one that was killed holds nobody up.
    """
    own, gate = draft.with_suffix(".own"), path.with_name(f".{path.name}.gate")
    own.mkdir()
    try:
        own.chmod(path.parent.stat().st_mode & 0o7777)
        draft.rename(own / draft.name)
        while not path.exists():
            try:
                own.rename(gate)
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOENT):
                    raise
            with suppress(FileNotFoundError):  # another writer was quicker
                for waiting in list(gate.iterdir()):
                    # A latecomer enters only after the first has left for `path`, and so stays.
                    if not path.exists():
                        waiting.rename(path)
            if not own.exists():
                break
        if (own / draft.name).exists() or (gate / draft.name).exists():
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
    finally:
        shutil.rmtree(own, ignore_errors=True)
        (gate / draft.name).unlink(missing_ok=True)
        with suppress(OSError):
            gate.rmdir()


class FileStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, sha256: str) -> Path:
        return self._folder / naming.sha256(sha256)[:2] / sha256

    def size(self, sha256: str) -> int | None:
        path = self.path(sha256)
        return path.stat().st_size if path.is_file() else None

    def add(self, sha256: str, source: IO[bytes]) -> bool:
        """Whether it is new."""
        checksum, was_there = hashlib.sha256(), self.path(sha256).exists()
        with suppress(FileExistsError), creating(self.path(sha256)) as file:
            while block := source.read(1 << 20):
                checksum.update(block)
                if file.tell() + file.write(block) > MOST_BYTES:
                    raise BadInput(f"the file is over the limit of {units.size(MOST_BYTES)}")
            if checksum.hexdigest() != sha256:
                raise BadInput(f"the file's hash is {checksum.hexdigest()}, and not {sha256}")
        return not was_there

    def clean(self, referenced: Collection[str]) -> Cleaned:
        """The drafts of uploads that were killed go too."""
        sizes = []
        for path in self._folder.glob("*/*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                is_old = time.time() - status.st_mtime > _GRACE
                if is_old and path.is_dir():
                    shutil.rmtree(path)
                elif is_old and path.name != ".keep" and path.name not in referenced:
                    path.unlink()
                    sizes.append(status.st_size)
        return Cleaned(len(sizes), sum(sizes))
