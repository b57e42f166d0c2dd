"""One workload at one precision, built from its name or from a user's file."""

from __future__ import annotations

import gc
import importlib.machinery
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from .framework import FrameworkAdapter, Usage
from .pending import PendingWork
from .timing import TakenSteps, TimedCase
from .training import Training, Unsupported


class CaseName(NamedTuple):
    workload: str
    precision: str


class BuiltCase(TimedCase):
    """A built case has its model and its batches, and calls the function that takes a step."""

    def __init__(
        self, framework: FrameworkAdapter, name: CaseName, path: str | None, batch_size: int | None
    ) -> None:
        """The workload is the user's file at `path`, or else a built-in one."""
        super().__init__(framework)
        self._precision = name.precision
        self._pending = PendingWork()
        started = time.monotonic()
        random.seed(0)
        framework.seed()
        framework.set_precision(name.precision)
        if path:
            self.training = self._from_file(Path(path), batch_size)
        else:
            self.training = framework.built_in(name.workload, name.precision, batch_size)
        self._warmup_seconds = time.monotonic() - started
        self.objects = _new_objects()  # those that it made, which tell what it really used

    def set_precision(self) -> None:
        self._framework.set_precision(self._precision)

    def resize(self, size: int) -> None:
        """From now on, step on one batch of the user's data, repeated to this size."""
        feed = self.training.feed
        if feed:
            feed.last = self._framework.resized(feed.last, size)
            feed.is_held = True

    def take_first_step(self) -> Usage:
        self.set_precision()
        with self._framework.first_step(), self._pending.finding_queues():
            self._warmup_seconds += self.time(1)
        self.objects += _new_objects()
        return self._framework.usage(self.objects, self._loss)

    def warm_up(self, traced_steps: int | None) -> dict[str, Any]:
        reply = super().warm_up(traced_steps)
        self.objects = []
        return reply

    def before_last_loss(self) -> None:
        if self.training.reset:
            self.training.reset()

    def take_steps(self, count: int, seconds: float) -> TakenSteps:
        """The device is waited for only at the end."""
        step = self.training.step
        number = 0
        started = time.perf_counter()
        deadline = started + seconds
        while True:
            result = step()
            number += 1
            if number >= count or time.perf_counter() > deadline:
                break
        loss = _loss_in(self._pending.wait(result))
        self._framework.wait(loss)
        return TakenSteps(number, time.perf_counter() - started, loss)

    def _from_file(self, path: Path, batch_size: int | None) -> Training:
        for folder in (str(Path.cwd()), str(path.parent)):
            if folder not in sys.path:
                sys.path.insert(0, folder)
        sys.argv = [str(path)]
        # A module for each precision, so that a model made at import gets the right policy.
        name = f"workload_{self._precision}"
        module = ModuleType(name)
        sys.modules[name] = module
        module.__file__ = str(path)
        loader = importlib.machinery.SourceFileLoader(name, str(path))
        exec(loader.source_to_code(path.read_bytes(), str(path)), vars(module))
        if not hasattr(module, "make_step"):
            if not hasattr(module, "model"):
                raise Unsupported(f"{path.name} defines neither make_step() nor model()")
            return self._framework.trainer(module, self._precision, batch_size)
        step: Callable[[], Any] = module.make_step(self._precision)
        if not callable(step):
            raise Unsupported(f"make_step() in {path.name} must return a function")
        return Training(self._pending.tracked(step))


def _loss_in(result: Any) -> Any:
    """A step may return the loss, or Keras's logs, or the loss and then other things."""
    if isinstance(result, dict):
        return result.get("loss")
    if isinstance(result, (list, tuple)) and result:
        return result[0]
    return result


def _new_objects() -> list[Any]:
    """What was made since the last call: the collector does not list frozen objects."""
    objects = gc.get_objects()
    gc.freeze()
    return objects
