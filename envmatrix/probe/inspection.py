"""What `doctor` asks of one case. Each public method is a check, and returns what it saw."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from . import storage
from .case import Case
from .framework import Event, Framework

_PROFILE_SECONDS, _PROFILE_STEPS = 0.5, 20
_FEEDING_SECONDS = 0.6


class Examination:
    def __init__(self, framework: Framework, build: Callable[[], Case]) -> None:
        self._framework = framework
        with framework.layers() as built:
            self.case = build()
        with framework.layers() as called:
            self._evidence = self.case.begin()
        self._first = self.case.loss()
        # A function that was traced as it was made calls no layer again.
        self._layers = list((called or built).values())
        self._scale = framework.loss_scale(self.case.objects)
        self._feed = self.case.training.feed

    def describe(self) -> dict[str, Any]:
        return {
            "dtype": self._evidence.get("dtype"),
            "device": self._evidence.get("device"),
            "batch_size": self.case.training.batch_size,
            "layers": self._layers,
            "is_scaled": None if self._scale is None else bool(self._scale),
        }

    def follow(self, steps: int, seconds: float) -> dict[str, Any]:
        """The loss and its scale at each step, until one is not finite or the time is up."""
        losses: list[float] = []
        scales = []
        deadline = time.monotonic() + seconds
        while len(losses) < steps and (not losses or time.monotonic() < deadline):
            loss, self._first = self._step() if self._first is None else self._first, None
            if loss is None:
                break
            losses.append(loss)
            scales += [self._scale()] if callable(self._scale) else []
            if not math.isfinite(loss):
                break
        return {"losses": losses, "scales": scales}

    def overflow(self) -> dict[str, Any]:
        """Take the last batch again, layer by layer."""
        self._hold(True)
        with self._framework.overflow() as found:
            self.case.time(1)
        return found

    def feeding(self) -> dict[str, Any]:
        """A step's time with the user's data, and with one batch that is already in memory."""
        self._hold(False)
        with storage.reading() as mounts:
            self._timed(_FEEDING_SECONDS)  # this also uses up what was prefetched
        waited, started = self._feed.waited if self._feed else 0, time.perf_counter()
        fed = self._timed(_FEEDING_SECONDS)
        elapsed = time.perf_counter() - started
        if not self._feed:
            return {"seconds": fed, "mounts": mounts}
        share = (self._feed.waited - waited) / elapsed
        self._hold(True)
        held = self._timed(_FEEDING_SECONDS)
        return {"seconds": fed, "mounts": mounts, "waiting": share, "held_seconds": held}

    def profile(self) -> dict[str, Any]:
        self._hold(True)
        steps = math.ceil(_PROFILE_SECONDS / max(self._timed(0), 1e-6))
        steps = min(max(steps, 2), _PROFILE_STEPS)
        with self._framework.profiling() as events:
            self.case.time(steps)
        return summed(events, steps)

    def _step(self) -> float | None:
        if self.case.training.reset:
            self.case.training.reset()
        self.case.time(1)
        return self.case.loss()

    def _hold(self, is_held: bool) -> None:
        if self._feed:
            self._feed.is_held = is_held

    def _timed(self, seconds: float) -> float:
        """The mean step, over three or more. The mean, since a pipeline may stall in bursts."""
        steps, spent, batch = 0, 0.0, 1
        while steps < 3 or spent < seconds:
            spent += self.case.time(batch) * batch
            steps += batch
            batch = steps if seconds else 1
        return spent / steps


def summed(events: Iterable[Event], steps: int) -> dict[str, Any]:
    """Seconds for each step, by op, by phase and by kernel."""
    totals: dict[str, Any] = {"ops": Counter(), "phases": Counter(), "kernels": Counter()}
    for event in events:
        op = None if event.phase == "input" else event.op
        for kind, key in (("ops", op), ("phases", event.phase), ("kernels", event.kernel)):
            if key:
                totals[kind][key] += event.seconds / steps
    return totals
