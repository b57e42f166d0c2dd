"""Locks that hold across hosts, for file systems on which flock() does not.

HOLDER.alive               touched for as long as the holding process lives
HOLDER.NUMBER.MODE.KEY     one lease, which is `shared` or `sole`

A taker writes its lease first and then looks for rivals. So of two at once, at least one sees the
other and backs off. A lease counts only while its holder's file is fresh.
"""

from __future__ import annotations

import errno
import itertools
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Literal

EXPIRY = 300
"""Seconds after which the leases of a node that has died are void. NFS caches times for 60."""

Mode = Literal["shared", "sole"]

_HEARTBEAT = Path(__file__).with_name("heartbeat.py")


class Leases:
    """One process holds all its leases in a folder through this. Get it from `leases_in`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._holder = os.urandom(8).hex()
        self._alive = folder / f"{self._holder}.alive"
        self._numbers = itertools.count()
        self._has_heartbeat = False

    @contextmanager
    def attempt(self, key: str, mode: Mode) -> Iterator[bool]:
        """Whether the lease was free. If so, it is held until the block ends."""
        self._keep_alive()
        lease = self._folder / f"{self._holder}.{next(self._numbers)}.{mode}.{key}"
        try:
            lease.touch()
            is_free = not self._has_rival(lease, key, mode)
            if not is_free:
                lease.unlink()
            yield is_free
        finally:
            lease.unlink(missing_ok=True)

    @contextmanager
    def hold(self, key: str, mode: Mode, on_wait: Callable[[], object] = object) -> Iterator[None]:
        """Wait for the lease. `on_wait` is called once, if that takes more than a moment."""
        for tries in itertools.count():
            with self.attempt(key, mode) as is_free:
                if is_free:
                    yield
                    return
            if tries == 3:
                on_wait()
            # At random, since two that have met have both backed off.
            time.sleep(random.uniform(0, min(0.2 * (tries + 1), 3)))

    def is_writable(self) -> bool:
        try:
            self._keep_alive()
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EROFS):
                raise
            return False
        return True

    def _has_rival(self, own: Path, key: str, mode: Mode) -> bool:
        now = own.stat().st_mtime  # by the file server's clock, as the hosts' may differ
        for path in self._folder.iterdir():
            fields = path.name.split(".", 3)
            if len(fields) < 4 or path == own:
                continue
            holder, _, their_mode, their_key = fields
            if their_key != key or "sole" not in (mode, their_mode):
                continue
            if self._is_alive(holder, now):
                return True
            with suppress(OSError):
                path.unlink()
        return False

    def _is_alive(self, holder: str, now: float) -> bool:
        alive = self._folder / f"{holder}.alive"
        try:
            with alive.open("rb") as file:  # NFS then asks afresh
                return now - os.fstat(file.fileno()).st_mtime < EXPIRY
        except FileNotFoundError:
            return False
        except PermissionError:  # another user's, under a strict umask
            return now - alive.stat().st_mtime < EXPIRY

    def _keep_alive(self) -> None:
        """Touch this holder's file, and start the process that goes on doing so."""
        self._folder.mkdir(parents=True, exist_ok=True)
        self._alive.touch()
        if self._has_heartbeat:
            return
        watched, held = os.pipe()
        subprocess.run(
            [sys.executable, "-I", "-S", _HEARTBEAT, self._folder, self._holder],
            stdin=watched,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
            check=True,
        )
        os.close(watched)
        os.set_inheritable(held, True)  # `exec` becomes the user's command, which keeps the leases
        self._has_heartbeat = True


@cache
def leases_in(folder: Path) -> Leases:
    return Leases(folder)
