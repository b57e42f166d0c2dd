"""In a script's process: waiting for its first step, and from then on answering as a worker."""

from __future__ import annotations

import atexit
import builtins
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any

from . import server
from .case import CaseName
from .framework import Usage
from .scripts import frameworks, meeting, places, saving, seeds
from .scripts.case import ScriptCase
from .scripts.checks import ScriptChecks
from .scripts.gate import Gate
from .scripts.hooks import harmless, when_imported, wrap
from .scripts.layer_notes import LayerNotes
from .scripts.meeting import Meeting
from .scripts.steps import Loop, Observer, Settings
from .timing import TakenSteps


def install(
    *,
    folder: str,
    launched: float,
    case: dict[str, str],
    counts_calls: bool,
    is_inspected: bool,
    **settings: Any,
) -> None:
    """With `counts_calls`, a model's calls are the steps until the script trains."""
    worker = _ScriptWorker(Meeting(Path(folder)), launched, CaseName(**case), counts_calls)
    worker.settings = Settings(**settings)
    if is_inspected:
        worker.layer_notes = LayerNotes()
        seeds.fix()
    worker.watch_exceptions()
    frameworks.observe(worker)
    for name in frameworks.NAMES:
        when_imported(name, worker.note_import)


class _ScriptWorker(Observer):
    """Every Python of the command has one of these. Only one of them comes to hold its script."""

    wants_calls = True

    def __init__(self, place: Meeting, launched: float, case: CaseName, counts_calls: bool) -> None:
        self._meeting = place
        self._launched = launched
        self._imported = launched
        self._case = case
        self._counts_calls = counts_calls
        self._gate: Gate | None = None
        self._holder: int | None = None  # the process whose gate it is: a fork has a copy
        self._is_starting_loop = False
        self._is_failing = False
        self.is_predicting = False
        self.late_error: str | None = None  # raised after its loop

    def note_import(self, module: object) -> None:
        self._imported = time.monotonic()
        self._meeting.tell(meeting.IMPORTED)

    def needs_all_devices(self) -> None:
        with harmless("tell that the script is distributed"):
            self._meeting.tell(meeting.DISTRIBUTED)

    def loop_found(self, loop: Loop) -> None:
        self._is_starting_loop = True

    def step_ended(self, loop: Loop, loss: Any, count: int) -> None:
        self.wants_calls = False
        self.is_predicting = False
        self._arrive(loop, loss, count)

    def call_ended(self, loop: Loop, output: Any) -> None:
        if not self.wants_calls:
            return
        if self._counts_calls:
            self.is_predicting = True
            self._arrive(loop, output, 1)
        else:
            self.wants_calls = False
            self._meeting.tell(meeting.CALLED)

    def before_save(self) -> None:
        gate = self._own_gate()
        if gate and gate.is_on_its_thread and not (self._is_starting_loop or gate.is_in_loop()):
            gate.end()

    def _own_gate(self) -> Gate | None:
        return self._gate if self._holder == os.getpid() else None

    def _arrive(self, loop: Loop, result: Any, count: int) -> None:
        self._is_starting_loop = False
        self._is_failing = False
        gate = self._own_gate()
        if gate:
            gate.arrive(loop, result, count)
        elif self._holder is None:
            self._holder = 0
            saving.begin()
            if loop.rank() == 0 and self._meeting.claim():
                self._hold(loop, result, count)

    def _hold(self, loop: Loop, result: Any, count: int) -> None:
        """The first step has ended. From now on the script runs only in its turns."""
        try:
            ended = time.monotonic()
            loop.adapter  # noqa: B018  (making it is no part of the script's start-up)
            waiting_since = time.monotonic()
            loop.wait(result)
            ended += time.monotonic() - waiting_since
            usage = Usage()
            with harmless("tell what the script computes in"):
                usage = loop.usage(result)
            gate = Gate(loop, ended - self._launched)
            case = _CaseWithCalls(
                self, gate, TakenSteps(count, ended - self._imported, result), usage
            )
            answerer = _ScriptServer(
                self, gate, {self._case: case}, self._imported - self._launched
            )
            self._watch_exits()
            threading.Thread(target=answerer.serve, args=[self._meeting], daemon=True).start()
        except Exception as error:  # such as one of the device, which shows only in the wait
            self._meeting.tell_error(server.error_reply(error))
            raise
        self._gate = gate
        self._holder = os.getpid()
        gate.wait()

    # How the script ends.

    def watch_exceptions(self) -> None:
        wrap(sys, "excepthook", self._on_exception)

    def _on_exception(
        self,
        show: Callable[..., None],
        kind: type,
        error: BaseException,
        trace: TracebackType | None,
    ) -> None:
        show(kind, error, trace)
        with harmless("tell of the script's exception"):
            reply = server.error_reply(error)
            gate = self._own_gate()
            is_training = self._is_starting_loop or (
                gate and gate.is_in_loop(places.of_traceback(trace))
            )
            if gate and (not is_training or saving.may_have_caused(error)):
                self.late_error = reply["error"]
                gate.end()
            self._is_failing = True
            self._meeting.tell_error(reply)

    def _watch_exits(self) -> None:
        atexit.register(self._on_end)
        wrap(os, "_exit", self._on_sudden_exit)
        for owner, name in ((sys, "exit"), (builtins, "exit"), (builtins, "quit")):
            wrap(owner, name, self._on_exit)

    def _on_exit(self, leave: Callable[..., None], code: Any = None) -> None:
        gate = self._own_gate()
        if gate and code:
            self._is_failing = gate.is_in_loop() or sys.exc_info()[1] is not None
        leave(code)

    def _on_sudden_exit(self, leave: Callable[[int], None], status: int) -> None:
        if not status:
            self._on_end()
        leave(status)

    def _on_end(self) -> None:
        """A script that has ended well is held too, or a shell script would go on to the next."""
        gate = self._own_gate()
        if gate and not self._is_failing:
            gate.end()


class _CaseWithCalls(ScriptCase):
    """What a model returns in a script that only predicts is waited for, but is no loss."""

    def __init__(
        self, worker: _ScriptWorker, gate: Gate, first_step: TakenSteps, usage: Usage
    ) -> None:
        super().__init__(gate, first_step, usage)
        self._worker = worker

    def loss(self) -> float | None:
        return None if self._worker.is_predicting else super().loss()


class _ScriptServer(server.Server):
    """This server answers on a thread of its own, while the script's is held."""

    def __init__(
        self, worker: _ScriptWorker, gate: Gate, cases: dict[CaseName, Any], import_seconds: float
    ) -> None:
        super().__init__()
        self._worker = worker
        self._gate = gate
        self._framework = gate.loop.adapter
        self._cases = cases
        self._import_seconds = import_seconds

    def serve(self, place: Meeting) -> None:
        requests = os.fdopen(os.open(place.requests, os.O_RDONLY))
        replies = os.fdopen(os.open(place.replies, os.O_WRONLY), "w")
        for line in requests:
            reply = server.answer(self, json.loads(line))
            with suppress(AttributeError, OSError, ValueError):  # the script may have replaced it
                sys.stdout.flush()
            print(json.dumps(reply), file=replies, flush=True)

    def start(
        self, framework: str | None, device: str, threads: int | None, memory: int | None
    ) -> dict[str, Any]:
        """The script has started its framework itself."""
        return {
            "framework": self._framework.version(),
            "gpus": self._framework.gpus(),
            "import_seconds": self._import_seconds,
        }

    def begin_inspection(
        self, case: CaseName, path: str | None, batch_size: int | None
    ) -> dict[str, Any]:
        notes = self._worker.layer_notes
        assert notes
        self._worker.layer_notes = None  # noting would slow the steps that are yet to come
        self._inspected[case] = ScriptChecks(self._cases[case], self._gate, notes)
        return self._inspected[case].describe()

    def describe_script(self) -> dict[str, Any]:
        return {
            "loop": self._gate.loop.kind,
            "is_predicting": self._worker.is_predicting,
            "has_ended": self._gate.has_ended,
            "late_error": self._worker.late_error,
        }
