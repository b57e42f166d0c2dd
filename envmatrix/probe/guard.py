"""Making sure that a worker, and all that it has started, ends when envmatrix does."""

from __future__ import annotations

import os
import select
import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

_guard: int | None = None  # its process


def start(requests: int, replies: int) -> None:
    """Fork a process that kills the worker and its children once nobody holds their input.

    The worker cannot watch for that itself: it may be hung, or stopped between turns. Nor does it
    ever exit in good order, so the temporary files that AutoGraph writes are removed here too.
    """
    global _guard
    group = os.getpgrp()
    if group != os.getpid():
        return
    scratch = tempfile.mkdtemp(prefix="envmatrix-")
    tempfile.tempdir = scratch
    _guard = os.fork()
    if _guard:
        return
    try:
        os.setpgid(0, 0)
        os.close(replies)
        hang_up = select.poll()
        hang_up.register(requests, select.POLLHUP)
        hang_up.poll()
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
        kill_children()
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


def kill_children() -> None:
    """Kill every process that has come from the worker, but for this one and the guard.

    Daemons, and the ranks of a launcher such as torchrun, have sessions of their own.
    """
    mark = b"ENVMATRIX_WORKER=" + os.environb[b"ENVMATRIX_WORKER"]
    for process in Path("/proc").glob("[0-9]*"):
        pid = int(process.name)
        if pid in (os.getpid(), _guard):
            continue
        with suppress(OSError):
            is_in_group = os.getpgid(pid) == os.getpid()
            if is_in_group or mark in (process / "environ").read_bytes().split(b"\0"):
                os.kill(pid, signal.SIGKILL)
