"""The worker: answers one JSON line for each that it reads, and ends when its input closes.

`rounds/protocol.py` says what each request and each reply holds.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import re
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import cuda_context, forking, guard, keeper, libraries
from .case import BuiltCase, CaseName
from .commands import running
from .framework import FrameworkAdapter
from .inspection import CaseChecks, Checks
from .replay import ReplayedCase
from .scripts import seeds
from .scripts.relay import Relay
from .timing import TimedCase
from .training import Unsupported

_NOISE = re.compile(
    r"\s*$|\s*File \"|\s{5,}|in user code|in converted code|.*Exception encountered when calling"
    r"|Graph execution error|Detected at node|Node: |\s*<stack traces|\s+\S+\.py:\d+"
)
_OUT_OF_MEMORY = re.compile(
    r"^\w*(MemoryError|ResourceExhausted)|RESOURCE_EXHAUSTED|CUDA out of memory"
)
_ABOUT_SCRIPTS = ("launch_script", "describe_script")
_LONGEST_REASON = 100_000  # envmatrix shortens it further, once it has masked any secret


class Server:
    """The server holds a worker's framework and cases. Each public method answers one request."""

    def __init__(self) -> None:
        self._framework = FrameworkAdapter("cpu")
        self._cases: dict[CaseName, TimedCase] = {}
        self._inspected: dict[CaseName, Checks] = {}
        self._peak_before_reset = 0
        self._steps_before_reset: int | None = None
        self._to_original: int | None = None  # a pipe, if this is a copy
        self.pid = os.getpid()  # of the process that answers
        self.script: Relay | None = None  # once there is one, its own process answers

    # The stack itself.

    def start(
        self, framework: str | None, device: str, threads: int | None, memory: int | None
    ) -> dict[str, Any]:
        started = time.perf_counter()
        # Collecting garbage among a framework's modules only slows its import and its tracing.
        gc.disable()
        if framework:
            module = importlib.import_module(f".{framework}.adapter", __package__)
            self._framework = module.Adapter(device, threads, memory)
        gc.freeze()
        gc.enable()
        return {
            "framework": self._framework.version(),
            "gpus": self._framework.gpus(),
            "import_seconds": time.perf_counter() - started,
        }

    def fork(self) -> dict[str, Any]:
        if not forking.is_safe():
            return {"is_copy": False}
        self._to_original = forking.fork()
        self.pid = os.getpid()
        # The original only comes here after `leave`, and so answers that request.
        return {} if self._to_original is None else {"is_copy": True}

    def leave(self) -> dict[str, Any]:
        assert self._to_original is not None
        forking.leave(self._to_original)

    def list_libraries(self) -> dict[str, Any]:
        return libraries.loaded()

    def load_toolkit(self, folder: str) -> dict[str, Any]:
        return libraries.load_all(Path(folder))

    # Timing a case.

    def offset_seeds(self, offset: int) -> dict[str, Any]:
        seeds.install(offset)
        return {}

    def build(
        self, case: CaseName, path: str | None, batch_size: int | None, resize: bool
    ) -> dict[str, Any]:
        self._cases.pop(case, None)  # its memory is needed for the new one
        built = BuiltCase(self._framework, case, path, batch_size)
        self._cases[case] = built
        if resize and batch_size:
            built.resize(batch_size)
        return {}

    def warm_up(self, case: CaseName, traced_steps: int | None) -> dict[str, Any]:
        return self._cases[case].warm_up(traced_steps)

    def burst(self, case: CaseName, seconds: float, lead_in: float) -> dict[str, Any]:
        return self._cases[case].burst(seconds, lead_in)

    def extend_trace(self, case: CaseName, until: int, seconds: float) -> dict[str, Any]:
        return self._cases[case].extend_trace(until, seconds)

    def place_ops(self, case: CaseName) -> dict[str, Any]:
        inspected = self._inspected.get(case)
        return (inspected.case if inspected else self._cases[case]).place_ops()

    def reset_peak_memory(self) -> dict[str, Any]:
        self._peak_before_reset = self._framework.peak_memory()
        self._steps_before_reset = self._steps_taken()
        self._framework.reset_peak_memory()
        return {}

    def peak_memory(self) -> dict[str, Any]:
        if self._steps_taken() == self._steps_before_reset:  # a short script has ended in warm-up
            return {"peak_bytes": self._peak_before_reset}
        return {"peak_bytes": self._framework.peak_memory()}

    def _steps_taken(self) -> int:
        return sum(case.steps for case in self._cases.values())

    def set_affinity(self, cores: list[int]) -> dict[str, Any]:
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cores)
        return {}

    run_command = staticmethod(running.run)

    # An unmodified script.

    def launch_script(
        self, arguments: list[str], timeout: float, hooks: dict[str, Any], seed_offset: int
    ) -> dict[str, Any]:
        self.script = Relay()
        entries = {"script_worker": hooks, "scripts.seeds": {"offset": seed_offset}}
        return self.script.launch(arguments, timeout, entries)

    def describe_script(self) -> dict[str, Any]:
        assert self.script
        return self.script.describe()

    # Reducing a case.

    def record(self, case: CaseName) -> dict[str, Any]:
        recorded = self._cases[case]
        recorded.take_first_step()
        return recorded.record()

    def replay(self, case: CaseName, path: str) -> dict[str, Any]:
        self._cases.pop(case, None)
        gc.collect()  # a model is full of cycles, and the next may need its memory
        self._cases[case] = ReplayedCase(self._framework, path)
        return {}

    def name_commit(self) -> dict[str, Any]:
        return {"commit": self._framework.commit()}

    # Inspecting a case, for `doctor`.

    def begin_inspection(
        self, case: CaseName, path: str | None, batch_size: int | None
    ) -> dict[str, Any]:
        self._inspected[case] = CaseChecks(self._framework, case, path, batch_size)
        return self._inspected[case].describe()

    def follow(self, case: CaseName, steps: int, seconds: float) -> dict[str, Any]:
        return self._checks(case).follow(steps, seconds)

    def overflow(self, case: CaseName) -> dict[str, Any]:
        return self._checks(case).overflow()

    def feeding(self, case: CaseName) -> dict[str, Any]:
        return self._checks(case).feeding()

    def profile(self, case: CaseName) -> dict[str, Any]:
        return self._checks(case).profile()

    def _checks(self, case: CaseName) -> Checks:
        checks = self._inspected[case]
        checks.case.set_precision()
        return checks


def main() -> None:
    if "--with-keeper" in sys.argv:
        sys.argv.remove("--with-keeper")
        keeper.keep()
    # The workload gets no input, and what it prints goes to the log with stderr.
    requests = os.fdopen(os.dup(0))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    guard.start(requests.fileno(), replies.fileno())
    with suppress(OSError):  # when memory runs out, the kernel is to kill us, and nobody else
        Path("/proc/self/oom_score_adj").write_text("1000")
    server = Server()
    for line in requests:
        reply = answer(server, json.loads(line))
        if os.getpid() != server.pid:  # the workload has forked, and let its child return
            break
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):  # the workload has closed it, or the disk is full
                stream.flush()
        print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)


def answer(server: Server, request: dict[str, Any]) -> Any:
    if server.script and request["do"] not in _ABOUT_SCRIPTS:
        return server.script.forward(request)
    method = getattr(server, request.pop("do"))
    if "case" in request:
        request["case"] = CaseName(**request["case"])
    try:
        return method(**request)
    except Unsupported as error:  # raised on purpose, so its traceback would only mislead
        return {**error_reply(error), "is_gpu_lost": False}
    except (Exception, SystemExit) as error:
        with suppress(OSError, ValueError):
            traceback.print_exc()
        return {**error_reply(error), "is_gpu_lost": cuda_context.is_dead()}


def error_reply(error: BaseException) -> dict[str, Any]:
    reason = _explain(error)
    return {
        "error": reason,
        "exception": type(error).__name__,
        "is_out_of_memory": bool(_OUT_OF_MEMORY.search(reason)),
    }


def _explain(error: BaseException) -> str:
    """An error in one line. TensorFlow buries the reason under a stack trace of its own."""
    name = type(error).__name__
    lines = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).splitlines()
    reason = next((line.strip() for line in lines if not _NOISE.match(line)), "")
    reason = re.sub(rf"^{name}: ", "", reason)
    return f"{name}: {reason[:_LONGEST_REASON]}" if reason else name
