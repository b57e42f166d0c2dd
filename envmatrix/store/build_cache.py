"""Built things: environments, and the Pythons and CUDA packages that they share.

An entry is a folder. It counts as built only once its record is in it, which is written last, and
only while none of its files has gone: scratch file systems purge files one by one, by age.

Two kinds of lock keep processes apart. Whoever uses an entry holds a shared claim on it, and
whoever changes the cache holds the one writer's lock. The kernel drops both when a process dies.
Where the kernel's locks do not reach other hosts, each is also taken as a lease.
"""

from __future__ import annotations

import os
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from envmatrix.errors import Unavailable
from envmatrix.model.progress import Progress
from envmatrix.model.results import Stored
from envmatrix.store import filesystem, records
from envmatrix.store.home import Home

if TYPE_CHECKING:
    from filelock import BaseFileLock

    from envmatrix.store.leases import Leases

_RECORD = "envmatrix.json"


class BuildCache:
    def __init__(self, home: Home, progress: Progress) -> None:
        self.home = home
        self._progress = progress
        self._counting = threading.Lock()
        self._writers = 0  # the `writing` blocks that are open
        self._written = ExitStack()  # the locks that they share

    def path(self, key: str) -> Path:
        return self.home.built / key

    def is_recorded(self, key: str) -> bool:
        return (self.path(key) / _RECORD).exists()

    def built_at(self, key: str) -> float:
        """When the record was written. Its own times follow every use."""
        return self.path(key).stat().st_mtime

    def is_sound(self, key: str) -> bool:
        record = records.read(self.path(key) / _RECORD)
        if record is None:
            return False
        root = f"{self.path(key)}/"
        try:
            return all(
                _count(os.listdir(root + folder)) >= count  # noqa: PTH208  (thousands of them)
                for folder, count in record["census"].items()
            )
        except OSError:
            return False

    @contextmanager
    def claim(self, key: str) -> Iterator[int]:
        """Keep an entry from eviction, built or not. Gives the descriptor that holds the claim."""
        import fcntl

        with ExitStack() as held:
            # For reading only, and with a lease only if it can be had: a read-only home serves too.
            descriptor = held.enter_context(self._claim_file(key, os.O_RDONLY))
            if self._has_flock:
                fcntl.flock(descriptor, fcntl.LOCK_SH)
            if (leases := self._leases) and leases.is_writable():
                held.enter_context(leases.hold(key, "shared"))
            yield descriptor

    def touch(self, key: str) -> None:
        with suppress(OSError):  # someone else's cache still works; it only ages
            os.utime(self.path(key) / _RECORD)

    @cached_property
    def _writer(self) -> BaseFileLock:
        from filelock import FileLock

        if not self._has_flock:
            raise Unavailable(
                f"the file system of {self.home.claims.parent} has no file locks, "
                "which uv and rattler need to change the cache",
                "set ENVMATRIX_HOME to a folder on another, or have it mounted with locks: "
                "`flock` or `localflock` for Lustre, and `local_lock=all` for NFS",
            )
        return FileLock(self.home.claims / "writer", thread_local=False)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the writer's lock. Blocks may nest, also from several threads."""
        with self._counting:
            if not self._writers:
                self._written = self._lock_for_writing()
            self._writers += 1
        try:
            yield
        finally:
            with self._counting:
                self._writers -= 1
                if not self._writers:
                    self._written.close()

    def _lock_for_writing(self) -> ExitStack:
        from filelock import Timeout

        def tell() -> None:
            self._progress.notice("Waiting for another envmatrix to finish building")

        with ExitStack() as held:
            try:
                self._writer.acquire(timeout=1)
            except Timeout:
                tell()
                self._writer.acquire()
            held.callback(self._writer.release)
            if leases := self._leases:
                held.enter_context(leases.hold("writer", "sole", on_wait=tell))
            return held.pop_all()

    @cached_property
    def _has_flock(self) -> bool:
        import fcntl

        # A home that cannot be written to may have no such file. The claim itself will then tell.
        try:
            with self._claim_file("probe", os.O_RDONLY) as descriptor:
                fcntl.flock(descriptor, fcntl.LOCK_SH)
        except OSError as error:
            return error.errno not in filesystem.NO_LOCKS
        return True

    @property
    def _leases(self) -> Leases | None:
        """Once any host has needed leases all take them, since each may mount the home its way."""
        folder = self.home.leases
        if not (self._is_flock_partial or folder.is_dir()):
            return None
        from envmatrix.store.leases import leases_in

        return leases_in(folder)

    @cached_property
    def _is_flock_partial(self) -> bool:
        return filesystem.has_local_locks(self.home.claims) or not self._has_flock

    def build(
        self, key: str, label: str, fill: Callable[[Path], None], needs: Sequence[str] = ()
    ) -> None:
        """Have `fill` make the entry in its final place, since none of them can be moved."""
        path = self.path(key)
        with self.writing():
            self.remove(key)
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                fill(path)
                census = {
                    f".{folder.removeprefix(str(path))}": _count(folders + files)
                    for folder, folders, files in os.walk(path)
                    if not folder.endswith("__pycache__")
                }
                records.write(path / _RECORD, {"label": label, "needs": needs, "census": census})
            except BaseException:
                self.remove(key)
                raise

    def remove(self, key: str) -> None:
        """Its place is freed in one step, even if NFS or another user holds on to some files."""
        (self.path(key) / _RECORD).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            gone = self.path(key).rename(self.path(f"gone-{os.urandom(4).hex()}"))
            shutil.rmtree(gone, ignore_errors=True)

    @contextmanager
    def if_idle(self, key: str) -> Iterator[bool]:
        """Whether nobody claims the entry. If so, nobody can until the block ends."""
        import fcntl

        with ExitStack() as held:
            descriptor = held.enter_context(self._claim_file(key, os.O_RDWR))  # as NFS demands
            try:
                if self._has_flock:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                idle = False
            else:
                leases = self._leases
                idle = not leases or held.enter_context(leases.attempt(key, "sole"))
            yield idle

    def contents(self) -> dict[Stored, list[str]]:
        """Every built entry with the keys that it needs, least recently used first."""
        found = {}
        for path in self.home.built.glob(f"*/{_RECORD}"):
            with suppress(FileNotFoundError):  # another process evicted it just now
                used, key = path.stat().st_mtime, path.parent.name
                if record := records.read(path):
                    kind = key.partition("-")[0]
                    found[Stored(key, record["label"], kind, str(path.parent), used)] = record[
                        "needs"
                    ]
        return dict(sorted(found.items(), key=lambda item: item[0].last_used))

    @contextmanager
    def _claim_file(self, key: str, access: int) -> Iterator[int]:
        # Never deleted: two processes could then hold locks on two files of one name.
        self.home.claims.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.home.claims / key, access | os.O_CREAT, 0o666)
        try:
            yield descriptor
        finally:
            os.close(descriptor)


def _count(names: list[str]) -> int:
    return len(names) - ("__pycache__" in names) - (_RECORD in names)
