"""One probe process, inside one environment."""

from __future__ import annotations

import json
import os
import select
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from envmatrix.backends.activation import activated
from envmatrix.host import processes
from envmatrix.model import units
from envmatrix.model.lock import Environment
from envmatrix.model.measurement import Failure, FailureKind

_LAUNCH = Path(__file__).parent.parent / "probe" / "launch.py"


class WorkerFailure(Exception):
    def __init__(self, failure: Failure, *, fatal: bool) -> None:
        super().__init__(failure.reason)
        self.failure = failure
        self.fatal = fatal  # the process is gone


class Worker:
    """It is stopped except while it answers, so its background threads take nobody's time."""

    def __init__(
        self, environment: Environment, log: str, folder: str, variables: Mapping[str, str]
    ) -> None:
        self._log = log
        self._unread = b""
        with Path(log).open("ab") as output:
            try:
                self._process = subprocess.Popen(
                    [environment.python, _LAUNCH],
                    env=activated(environment, {**os.environ, **variables}),
                    cwd=folder,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=output,
                    bufsize=0,
                    start_new_session=True,
                )
            except OSError as error:
                raise self._failed(
                    "crash", f"its Python does not start: {error.strerror}"
                ) from None

    def ask(self, do: str, timeout: float, **arguments: object) -> dict[str, Any]:
        assert self._process.stdin
        processes.signal_group(self._process.pid, signal.SIGCONT)
        with suppress(BrokenPipeError, ValueError):  # the missing reply says more
            self._process.stdin.write(json.dumps({"do": do, **arguments}).encode() + b"\n")
        reply = self._reply(timeout)
        processes.signal_group(self._process.pid, signal.SIGSTOP)
        if "error" in reply:
            kind: FailureKind = "memory" if reply["memory"] else "error"
            raise WorkerFailure(Failure(kind, reply["error"], self._log), fatal=False)
        return reply

    def kill(self) -> None:
        if self._process.returncode is None:
            processes.signal_group(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            assert pipe
            pipe.close()

    def _reply(self, timeout: float) -> dict[str, Any]:
        assert self._process.stdout
        deadline = time.monotonic() + timeout
        replies = select.poll()
        replies.register(self._process.stdout, select.POLLIN)
        while True:
            line, newline, rest = self._unread.partition(b"\n")
            if newline:
                self._unread = rest
                if line.startswith(b"{"):  # a sitecustomize may print before the probe starts
                    reply: dict[str, Any] = json.loads(line)
                    return reply
            elif time.monotonic() > deadline:
                self.kill()
                raise self._failed("timeout", f"no answer within {units.duration(timeout)}")
            elif replies.poll(500):
                if not (data := self._process.stdout.read(1 << 16)):
                    raise self._died()
                self._unread += data
            elif self._process.poll() is not None:  # a child of its own still holds the pipe
                raise self._died()

    def _died(self) -> WorkerFailure:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self.kill()
        code = self._process.wait()
        # Nobody but the kernel, out of memory, is likely to have sent that signal.
        kind: FailureKind = "memory" if code == -signal.SIGKILL else "crash"
        return self._failed(kind, f"the worker {processes.ending(code)}")

    def _failed(self, kind: FailureKind, reason: str) -> WorkerFailure:
        return WorkerFailure(Failure(kind, reason, self._log), fatal=True)
