"""In a container, stops the worker between its turns: no signal from the host can reach it."""

from __future__ import annotations

import os
import select
import signal
from contextlib import suppress


def keep() -> None:
    """Fork, and return in the child. The parent passes lines on, until either side ends."""
    worker_input, requests = os.pipe()
    replies, worker_output = os.pipe()
    worker = os.fork()
    if not worker:
        os.setpgid(0, 0)
        os.dup2(worker_input, 0)
        os.dup2(worker_output, 1)
        for descriptor in (worker_input, requests, replies, worker_output):
            os.close(descriptor)
        return
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        os.close(worker_output)
        os.setpgid(worker, worker)
        _relay(worker, requests, replies)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        with suppress(OSError):
            os.killpg(worker, signal.SIGKILL)
        status = os.waitpid(worker, 0)[1]
        # The status is as a shell would give it. 255 is left for the engine's own faults.
        if os.WIFSIGNALED(status):
            os._exit(128 + os.WTERMSIG(status))
        os._exit(min(os.WEXITSTATUS(status), 127))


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
                os.write(requests, data)
            else:
                if data.endswith(b"\n"):
                    os.killpg(worker, signal.SIGSTOP)
                os.write(1, data)
