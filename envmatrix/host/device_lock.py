"""Runs on one device take turns, whoever's they are and whichever home they use."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from envmatrix.model.measurement import Gpu
from envmatrix.model.progress import Progress

_FOLDER = Path("/tmp")  # local to the host, and open to every user: not TMPDIR


@contextmanager
def device_turn(gpu: Gpu | None, progress: Progress) -> Iterator[None]:
    """Wait until no other envmatrix measures on this device, and keep it for the block."""
    import fcntl

    # Two jobs that were given different cores do not disturb each other.
    name = gpu.selector if gpu else f"cpu-{max(os.sched_getaffinity(0))}"
    # Nor do two of Slurm's nodes, even if one host runs the daemons of both.
    node = os.environ.get("SLURMD_NODENAME")
    if node and node != platform.node().partition(".")[0]:
        name += f"-{node}"
    path = _FOLDER / f"envmatrix-{re.sub(r'[^A-Za-z0-9-]', '-', name)}.lock"
    with suppress(OSError):
        path.touch(exist_ok=False)
        path.chmod(0o644)
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        progress.notice(f"Cannot open {path}, so another envmatrix could disturb this round")
        yield
        return
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress.notice(
                "Waiting for another envmatrix, perhaps someone else's, to end its round"
            )
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        except OSError:
            progress.notice(f"Cannot lock {path}, so another envmatrix could disturb this round")
        yield
    finally:
        os.close(descriptor)
