"""Running other programs so that none outlives us."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1

_running: set[int] = set()  # the leaders of the process groups that `run` is waiting for


def run(
    command: Sequence[str | Path],
    *,
    environ: Mapping[str, str] | None = None,
    folder: Path | None = None,
    stdin: str = "",
    timeout: float | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a program quietly. It and its children end on Ctrl-C, and it ends if we are killed."""
    prctl = ctypes.CDLL(None).prctl
    with subprocess.Popen(
        command,
        env=environ,
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
    ) as process:
        try:
            _running.add(process.pid)
            output, errors = process.communicate(stdin, timeout)
        except BaseException:
            signal_group(process.pid, signal.SIGKILL)
            process.wait()
            raise
        finally:
            _running.discard(process.pid)
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def side_by_side(
    jobs: Sequence[Callable[[], object]], most: int, here: Callable[[], object] = object
) -> None:
    """Do `jobs`, no more than `most` at once, while this thread does `here`.

    The jobs may only `run` programs. If one raises, or on Ctrl-C, the others' programs end too.
    """
    from concurrent.futures import ThreadPoolExecutor, wait

    with ThreadPoolExecutor(most) as pool:
        futures = [pool.submit(job) for job in jobs]
        try:
            here()
            for future in futures:
                future.result()
        finally:
            started = [future for future in futures if not future.cancel()]
            while wait(started, timeout=0.05).not_done:
                for leader in _running.copy():
                    signal_group(leader, signal.SIGKILL)


def signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def ending(code: int) -> str:
    """How a process ended, in words."""
    if code >= 0:
        return f"exited with status {code}"
    if code == -signal.SIGKILL:
        return "was killed by signal 9, most likely for lack of memory"
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"
