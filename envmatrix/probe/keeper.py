"""In a container, stops the worker between its turns: no signal from the host can reach it."""

from __future__ import annotations

import os
import select
import signal
from contextlib import suppress


def keep() -> None:
    """Returns in the worker. This process passes its lines on, and ends when either side does."""
    (asked, requests), (replies, answered) = os.pipe(), os.pipe()
    worker = os.fork()
    if not worker:
        os.setpgid(0, 0)
        os.dup2(asked, 0)
        os.dup2(answered, 1)
        for descriptor in (asked, requests, replies, answered):
            os.close(descriptor)
        return
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        os.close(answered)
        os.setpgid(worker, worker)
        _relay(worker, requests, replies)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        with suppress(OSError):
            os.killpg(worker, signal.SIGKILL)
        status = os.waitpid(worker, 0)[1]
        # As a shell tells it. 255 is the engine's.
        is_killed = os.WIFSIGNALED(status)
        os._exit(128 + os.WTERMSIG(status) if is_killed else min(os.WEXITSTATUS(status), 127))


def _relay(worker: int, requests: int, replies: int) -> None:
    while True:
        ready = select.select([0, replies], [], [], 1)[0]
        # A child of the worker's may hold the pipe open.
        if not ready and os.waitid(os.P_PID, worker, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            return
        for source in ready:
            data = os.read(source, 1 << 16)
            if not data:
                return
            if source == 0:
                os.killpg(worker, signal.SIGCONT)
            elif data.endswith(b"\n"):
                os.killpg(worker, signal.SIGSTOP)
            os.write(requests if source == 0 else 1, data)
