"""One workload at one precision: building it, warming it up and timing it."""

from __future__ import annotations

import gc
import importlib.machinery
import math
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from .framework import FrameworkAdapter, Usage
from .training import Training, Unsupported

_FIRST_STEPS = 16
_WARM_SECONDS = 0.15


class CaseName(NamedTuple):
    workload: str
    precision: str


class BuiltCase:
    """A built case has its model and its batches, and takes and times training steps."""

    def __init__(
        self, framework: FrameworkAdapter, name: CaseName, path: str | None, batch_size: int | None
    ) -> None:
        """The workload is the user's file at `path`, or else a built-in one."""
        self._framework = framework
        self._precision = name.precision
        self._estimate = 0.0  # of the seconds that a step takes
        self._loss: Any = None
        started = time.perf_counter()
        random.seed(0)
        framework.seed()
        framework.set_precision(name.precision)
        if path:
            self.training = self._from_file(Path(path), batch_size)
        else:
            self.training = framework.built_in(name.workload, name.precision, batch_size)
        self._warmup_seconds = time.perf_counter() - started
        self.objects = _new_objects()  # those that it made, which tell what it really used

    def set_precision(self) -> None:
        """Another case may have changed the policy."""
        self._framework.set_precision(self._precision)

    def resize(self, size: int) -> None:
        """From now on, step on one batch of the user's data, repeated to this size."""
        feed = self.training.feed
        if feed:
            feed.last = self._framework.resized(feed.last, size)
            feed.is_held = True

    def take_first_step(self) -> Usage:
        self.set_precision()
        with self._framework.first_step():
            self._warmup_seconds += self.time(1)
        self.objects += _new_objects()
        return self._framework.usage(self.objects, self._loss)

    def warm_up(self) -> dict[str, Any]:
        usage = self.take_first_step()
        losses = [self.loss()]
        self.objects = []
        # Some functions trace again on their second call, so a third is taken for the estimate.
        spent = 0.0
        while len(losses) < _FIRST_STEPS and (len(losses) < 3 or spent < _WARM_SECONDS):
            self._estimate = self.time(1)
            spent += self._estimate
            losses.append(self.loss())
        return {
            "losses": [loss for loss in losses if loss is not None and math.isfinite(loss)],
            "loss_finite": self._is_loss_finite(),
            "warmup_seconds": self._warmup_seconds,
            **usage._asdict(),
        }

    def burst(self, seconds: float, lead_in: float) -> dict[str, Any]:
        self.set_precision()
        # After a pause, caches are cold and clocks are low. A long step hardly notices.
        if self._estimate < seconds:
            self.time(self._steps_in(lead_in))
        self._estimate = self.time(self._steps_in(seconds))
        return {"seconds": self._estimate, "loss_finite": self._is_loss_finite()}

    def _steps_in(self, seconds: float) -> int:
        return math.ceil(seconds / max(self._estimate, 1e-7))

    def time(self, steps: int) -> float:
        """Seconds per step. The device is waited for only at the end."""
        step = self.training.step
        loss = None
        started = time.perf_counter()
        for _ in range(steps):
            loss = step()
        self._loss = _loss_in(loss)
        self._framework.wait(self._loss)
        return (time.perf_counter() - started) / steps

    def loss(self) -> float | None:
        return self._framework.number(self._loss)

    def _is_loss_finite(self) -> bool | None:
        loss = self.loss()
        return None if loss is None else math.isfinite(loss)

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
        return Training(step)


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
