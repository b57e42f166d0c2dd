"""The worker: answers one JSON line for each that it reads, and ends when its input closes."""

from __future__ import annotations

import gc
import importlib
import json
import os
import re
import select
import shutil
import signal
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import command, keeper, libraries, watch
from .case import Case
from .framework import Framework
from .inspection import Examination

_NOISE = re.compile(
    r"\s*$|\s*File \"|\s{5,}|in user code|in converted code|.*Exception encountered when calling"
    r"|Graph execution error|Detected at node|Node: |\s*<stack traces|\s+\S+\.py:\d+"
)
_FULL = re.compile(r"^\w*(MemoryError|ResourceExhausted)|RESOURCE_EXHAUSTED|CUDA out of memory")
_LONGEST_REASON = 100_000  # envmatrix shortens it further, once it has masked any secret


class Server:
    """Each public method is a request."""

    def __init__(self) -> None:
        self._framework = Framework("cpu", None, None)
        self._cases: dict[str, Case] = {}
        self._examinations: dict[str, Examination] = {}

    def start(
        self, framework: str | None, device: str, threads: int | None, memory: int | None
    ) -> dict[str, Any]:
        started = time.perf_counter()
        # Collecting garbage among a framework's modules only slows its import and its tracing.
        gc.disable()
        if framework:
            adapter = importlib.import_module(f".{framework}.adapter", __package__).Adapter
            self._framework = adapter(device, threads, memory)
        gc.freeze()
        gc.enable()
        return {
            "framework": self._framework.version(),
            "gpus": self._framework.gpus(),
            "import_seconds": time.perf_counter() - started,
        }

    def build(self, case: str, resize: bool = False, **details: Any) -> dict[str, Any]:
        self._cases.pop(case, None)
        self._cases[case] = Case(self._framework, **details)
        if resize:
            self._cases[case].resize(details["size"])
        return {}

    def admit(self, case: str, **details: Any) -> dict[str, Any]:
        """Build a case to be examined."""
        admitted = Examination(self._framework, lambda: Case(self._framework, **details))
        self._examinations[case] = admitted
        return admitted.describe()

    def examine(self, case: str, check: str, **arguments: Any) -> dict[str, Any]:
        self._examinations[case].case.use()
        return dict(getattr(self._examinations[case], check)(**arguments))

    def watch(self, **request: Any) -> dict[str, Any]:
        return watch.run(**request)

    def warm(self, case: str) -> dict[str, Any]:
        return self._cases[case].warm()

    def burst(self, case: str, seconds: float, lead_in: float) -> dict[str, Any]:
        return self._cases[case].burst(seconds, lead_in)

    def peak(self) -> dict[str, Any]:
        return {"peak_bytes": self._framework.peak_memory()}

    def command(self, **request: Any) -> dict[str, Any]:
        return command.run(**request)

    def pin(self, cores: list[int]) -> dict[str, Any]:
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cores)
        return {}

    def loaded(self) -> dict[str, Any]:
        return libraries.loaded()

    def load_cuda(self, folder: str) -> dict[str, Any]:
        return libraries.load_all(Path(folder))


def main() -> None:
    if "--kept" in sys.argv:
        sys.argv.remove("--kept")
        keeper.keep()
    # The workload gets no input, and what it prints goes to the log with stderr.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _guard(requests.fileno(), replies.fileno())
    with suppress(OSError):  # when memory runs out, the kernel is to kill us, and nobody else
        Path("/proc/self/oom_score_adj").write_text("1000")
    server, own = Server(), os.getpid()
    for line in requests:
        request = json.loads(line)
        try:
            reply = getattr(server, request.pop("do"))(**request)
        except (Exception, SystemExit) as error:
            with suppress(OSError, ValueError):
                traceback.print_exc()
            reason = explain(error)
            reply = {"error": reason, "memory": bool(_FULL.search(reason))}
        if os.getpid() != own:  # the workload has forked, and let its child return
            break
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):  # the workload has closed it, or the disk is full
                stream.flush()
        print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)


def explain(error: BaseException) -> str:
    """An error in one line. TensorFlow buries the reason under a stack trace of its own."""
    name = type(error).__name__
    lines = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).splitlines()
    reason = next((line.strip() for line in lines if not _NOISE.match(line)), "")
    reason = re.sub(rf"^{name}: ", "", reason)
    return f"{name}: {reason[:_LONGEST_REASON]}" if reason else name


def _guard(requests: int, replies: int) -> None:
    """Fork a process that kills the worker and its children once nobody holds their input.

    The worker cannot watch for that itself: it may be hung, or stopped between turns. Nor does it
    ever exit in good order, so the temporary files that AutoGraph writes are removed here too.
    """
    group = os.getpgrp()
    if group != os.getpid():
        return
    tempfile.tempdir = scratch = tempfile.mkdtemp(prefix="envmatrix-")
    if os.fork():
        return
    try:
        os.setpgid(0, 0)
        os.close(replies)
        watch = select.poll()
        watch.register(requests, select.POLLHUP)
        watch.poll()
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
        _kill_strays()
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


def _kill_strays() -> None:
    """Daemons, and the ranks of a launcher such as torchrun, have sessions of their own."""
    mark = b"ENVMATRIX_WORKER=" + os.environb[b"ENVMATRIX_WORKER"]
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            variables = (process / "environ").read_bytes().split(b"\0")
            if mark in variables and int(process.name) != os.getpid():
                os.kill(int(process.name), signal.SIGKILL)
