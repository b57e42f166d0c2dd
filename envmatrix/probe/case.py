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
from typing import Any

from .framework import Framework
from .training import Training, Unsupported

_FIRST_STEPS = 16
_WARM_SECONDS = 0.15


class Case:
    def __init__(
        self, framework: Framework, name: str, path: str | None, precision: str, size: int | None
    ) -> None:
        self._framework = framework
        self._precision = precision
        self._estimate = 0.0
        self._loss: Any = None
        started = time.perf_counter()
        random.seed(0)
        framework.seed()
        framework.use(precision)
        if path:
            self.training = self._from_file(Path(path), size)
        else:
            self.training = framework.built_in(name, precision, size)
        self._build_seconds = time.perf_counter() - started
        self.objects = _new_objects()

    def use(self) -> None:
        """Another case may have changed the policy."""
        self._framework.use(self._precision)

    def resize(self, size: int) -> None:
        """From now on, step on one batch of the user's data, repeated to this size."""
        feed = self.training.feed
        if feed:
            feed.last, feed.is_held = self._framework.resized(feed.last, size), True

    def begin(self) -> dict[str, Any]:
        """Take the first step, and tell what it used."""
        self.use()
        with self._framework.first_step():
            first = self.time(1)
        self.objects += _new_objects()
        evidence = self._framework.evidence(self.objects, self._loss)
        return {"warmup_seconds": self._build_seconds + first, **evidence}

    def warm(self) -> dict[str, Any]:
        evidence = self.begin()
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
            "loss_finite": self._finite(),
            **evidence,
        }

    def burst(self, seconds: float, lead_in: float) -> dict[str, Any]:
        self.use()
        # After a pause, caches are cold and clocks are low. A long step hardly notices.
        if self._estimate < seconds:
            self.time(self._steps_in(lead_in))
        self._estimate = self.time(self._steps_in(seconds))
        return {"seconds": self._estimate, "loss_finite": self._finite()}

    def _steps_in(self, seconds: float) -> int:
        return math.ceil(seconds / max(self._estimate, 1e-7))

    def time(self, steps: int) -> float:
        """Seconds per step. The device is waited for only at the end."""
        step, loss = self.training.step, None
        started = time.perf_counter()
        for _ in range(steps):
            loss = step()
        self._loss = _loss_in(loss)
        self._framework.wait(self._loss)
        return (time.perf_counter() - started) / steps

    def loss(self) -> float | None:
        return self._framework.number(self._loss)

    def _finite(self) -> bool | None:
        loss = self.loss()
        return None if loss is None else math.isfinite(loss)

    def _from_file(self, path: Path, size: int | None) -> Training:
        for folder in (str(Path.cwd()), str(path.parent)):
            if folder not in sys.path:
                sys.path.insert(0, folder)
        sys.argv = [str(path)]
        # A module for each precision, so that a model made at import gets the right policy.
        name = f"workload_{self._precision}"
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        loader = importlib.machinery.SourceFileLoader(name, str(path))
        exec(loader.source_to_code(path.read_bytes(), str(path)), vars(module))
        if not hasattr(module, "make_step"):
            if not hasattr(module, "model"):
                raise Unsupported(f"{path.name} defines neither make_step() nor model()")
            return self._framework.trainer(module, self._precision, size)
        step: Callable[[], Any] = module.make_step(self._precision)
        if not callable(step):
            raise Unsupported(f"make_step() in {path.name} must return a function")
        return Training(step)


def _loss_in(result: Any) -> Any:
    """A step may return the loss, or Keras's logs, or the loss and then other things."""
    if isinstance(result, dict):
        return result.get("loss")
    return result[0] if isinstance(result, (list, tuple)) and result else result


def _new_objects() -> list[Any]:
    """What was made since the last call: the collector does not list frozen objects."""
    objects = gc.get_objects()
    gc.freeze()
    return objects
