"""The locks that keep the processes of one cache apart.

Whoever uses an entry holds a shared claim on it, and whoever changes the cache holds the one
writer's lock. The kernel drops both when a process dies. Where the kernel's locks do not reach
other hosts, each is also taken as a lease.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from envmatrix.errors import Unavailable
from envmatrix.model.progress import Progress
from envmatrix.store import filesystem
from envmatrix.store.home import Home

if TYPE_CHECKING:
    from filelock import BaseFileLock

    from envmatrix.store.leases import Leases


class CacheLocks:
    """One process takes its claims and the writer's lock through this, from any thread."""

    def __init__(self, home: Home, progress: Progress) -> None:
        self._home = home
        self._progress = progress
        self._count_lock = threading.Lock()
        self._open_blocks = 0  # of `writing`
        self._held_for_writing = ExitStack()  # the locks that those blocks share

    @contextmanager
    def claim(self, key: str) -> Iterator[int]:
        import fcntl

        with ExitStack() as held:
            # For reading only, and with a lease only if it can be had: a read-only home serves too.
            descriptor = held.enter_context(self._claim_file(key, os.O_RDONLY))
            if self._has_flock:
                fcntl.flock(descriptor, fcntl.LOCK_SH)
            leases = self._leases
            if leases and leases.is_writable():
                held.enter_context(leases.hold(key, "shared"))
            yield descriptor

    @contextmanager
    def if_idle(self, key: str) -> Iterator[bool]:
        import fcntl

        with ExitStack() as held:
            # NFS gives an exclusive lock only on a file that is open for writing.
            descriptor = held.enter_context(self._claim_file(key, os.O_RDWR))
            try:
                if self._has_flock:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                is_idle = False
            else:
                leases = self._leases
                is_idle = held.enter_context(leases.attempt(key, "sole")) if leases else True
            yield is_idle

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._count_lock:
            if not self._open_blocks:
                self._held_for_writing = self._lock_for_writing()
            self._open_blocks += 1
        try:
            yield
        finally:
            with self._count_lock:
                self._open_blocks -= 1
                if not self._open_blocks:
                    self._held_for_writing.close()

    def _lock_for_writing(self) -> ExitStack:
        from filelock import Timeout

        def report_wait() -> None:
            self._progress.notice("Waiting for another envmatrix to finish building")

        with ExitStack() as held:
            try:
                self._writer_lock.acquire(timeout=1)
            except Timeout:
                report_wait()
                self._writer_lock.acquire()
            held.callback(self._writer_lock.release)
            if leases := self._leases:
                held.enter_context(leases.hold("writer", "sole", on_wait=report_wait))
            return held.pop_all()

    @cached_property
    def _writer_lock(self) -> BaseFileLock:
        from filelock import FileLock

        if not self._has_flock:
            raise Unavailable(
                f"the file system of {self._home.claims.parent} has no file locks, "
                "which uv and rattler need to change the cache",
                "set ENVMATRIX_HOME to a folder on another, or have it mounted with locks: "
                "`flock` or `localflock` for Lustre, and `local_lock=all` for NFS",
            )
        return FileLock(self._home.claims / "writer", thread_local=False)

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

    @cached_property
    def _needs_leases(self) -> bool:
        return filesystem.has_local_locks(self._home.claims) or not self._has_flock

    @property
    def _leases(self) -> Leases | None:
        """Once any host has needed leases all take them, since each may mount the home its way."""
        folder = self._home.leases
        if not (self._needs_leases or folder.is_dir()):
            return None
        from envmatrix.store.leases import leases_in

        return leases_in(folder)

    @contextmanager
    def _claim_file(self, key: str, access: int) -> Iterator[int]:
        # Never deleted: two processes could then hold locks on two files of one name.
        self._home.claims.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self._home.claims / key, access | os.O_CREAT, 0o666)
        try:
            yield descriptor
        finally:
            os.close(descriptor)
