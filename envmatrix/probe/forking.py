"""Serving a round from a copy of the worker, so that the next round needs no import.

The original waits while its copy answers on the same pipes. If the copy dies, the original dies in
the same way, so envmatrix sees one process either way.
"""

from __future__ import annotations

import faulthandler
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from . import guard


def is_safe() -> bool:
    """A copy would lack every other thread. OpenBLAS ends its own whenever the process forks."""
    if _threads() > 1:
        trial = os.fork()
        if not trial:
            os._exit(0)
        os.waitpid(trial, 0)
    return _threads() == 1


def fork() -> int | None:
    """In the copy, give the pipe for `leave`. In the original, give None once the copy has left."""
    farewell, to_original = os.pipe()
    copy = os.fork()
    if not copy:
        os.close(farewell)
        return to_original
    os.close(to_original)
    status = os.waitpid(copy, 0)[1]
    os.set_blocking(farewell, False)  # a child of the copy's may still hold the pipe
    with os.fdopen(farewell, "rb", buffering=0) as pipe:
        if not pipe.read(1):
            _end_with(status)
    guard.kill_children()
    return None


def leave(to_original: int) -> NoReturn:
    os.write(to_original, b".")
    os._exit(0)


def _end_with(status: int) -> NoReturn:
    if os.WIFSIGNALED(status):
        faulthandler.disable()  # the copy has written the traceback that matters
        with suppress(OSError):  # SIGKILL has no handler
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def _threads() -> int:
    return len(list(Path("/proc/self/task").iterdir()))
