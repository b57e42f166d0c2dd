"""What `doctor` asks of one case."""

from __future__ import annotations

import math
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from . import storage
from .case import BuiltCase, CaseName
from .framework import FrameworkAdapter, ProfileEvent, Usage
from .timing import TimedCase

_PROFILE_SECONDS = 0.5
_PROFILE_STEPS = 20
FEEDING_SECONDS = 0.6


class Checks:
    """The checks of a case begin after its first step. Each public method returns what it saw."""

    def __init__(
        self,
        framework: FrameworkAdapter,
        case: TimedCase,
        *,
        usage: Usage,
        layers: list[dict[str, Any]],
        objects: list[Any],
    ) -> None:
        """The case's optimizer is among the `objects`."""
        self.case = case
        self._framework = framework
        self._usage = usage
        self._layers = layers
        self._first_loss = case.loss()  # until `follow` has told it
        self._scale = framework.loss_scale(objects)

    def describe(self) -> dict[str, Any]:
        return {
            "dtype": self._usage.dtype,
            "device": self._usage.device,
            "layers": self._layers,
            "is_scaled": None if self._scale is None else bool(self._scale),
        }

    def follow(self, steps: int, seconds: float) -> dict[str, Any]:
        """The loss and its scale at each step, until one is not finite or the time is up."""
        losses: list[float] = []
        scales = []
        deadline = time.monotonic() + seconds
        while len(losses) < steps and (not losses or time.monotonic() < deadline):
            loss = self._next_loss()
            if loss is None:
                break
            losses.append(loss)
            if callable(self._scale):
                scales.append(self._scale())
            if not math.isfinite(loss):
                break
        return {"losses": losses, "scales": scales}

    def overflow(self) -> dict[str, Any]:
        raise NotImplementedError

    def feeding(self) -> dict[str, Any]:
        raise NotImplementedError

    def profile(self) -> dict[str, Any]:
        raise NotImplementedError

    def _next_loss(self) -> float | None:
        if self._first_loss is not None:
            loss = self._first_loss
            self._first_loss = None
            return loss
        steps_before = self.case.steps
        self.case.before_last_loss()
        self.case.time(1)
        return self.case.loss() if self.case.steps > steps_before else None  # a script may end


class CaseChecks(Checks):
    """These are the checks of a workload, whose case they build."""

    def __init__(
        self, framework: FrameworkAdapter, name: CaseName, path: str | None, batch_size: int | None
    ) -> None:
        with framework.layers() as built:
            case = BuiltCase(framework, name, path, batch_size)
        with framework.layers() as called:
            usage = case.take_first_step()
        # A function that was traced as it was made calls no layer again.
        layers = list((called or built).values())
        super().__init__(framework, case, usage=usage, layers=layers, objects=case.objects)
        self._batch_size = case.training.batch_size
        self._feed = case.training.feed

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "batch_size": self._batch_size}

    def overflow(self) -> dict[str, Any]:
        """Take the last batch again, layer by layer."""
        self._set_feed(is_held=True)
        with self._framework.overflow() as found:
            self.case.time(1)
        return {"overflow": found or None}

    def feeding(self) -> dict[str, Any]:
        """A step's time with the user's data, and with one batch that is already in memory."""
        self._set_feed(is_held=False)
        with storage.reading() as mounts:
            self._mean_step(FEEDING_SECONDS)  # this also uses up what was prefetched
        waited_before = self._feed.waited if self._feed else 0
        started = time.perf_counter()
        fed = self._mean_step(FEEDING_SECONDS)
        elapsed = time.perf_counter() - started
        if not self._feed:
            return {"seconds": fed, "mounts": mounts}
        share = (self._feed.waited - waited_before) / elapsed
        self._set_feed(is_held=True)
        held = self._mean_step(FEEDING_SECONDS)
        return {"seconds": fed, "mounts": mounts, "waiting": share, "held_seconds": held}

    def profile(self) -> dict[str, Any]:
        self._set_feed(is_held=True)
        steps = steps_to_profile(self._mean_step(0))
        with self._framework.profiling() as events:
            self.case.time(steps)
        return profile_of(events, steps, on_gpu=self._framework.device == "gpu")

    def _set_feed(self, *, is_held: bool) -> None:
        if self._feed:
            self._feed.is_held = is_held

    def _mean_step(self, seconds: float) -> float:
        """Time three steps or more. It is the mean that counts, as a pipeline stalls in bursts."""
        steps = 0
        spent = 0.0
        at_once = 1
        while steps < 3 or spent < seconds:
            spent += self.case.time(at_once) * at_once
            steps += at_once
            at_once = steps if seconds else 1
        return spent / steps


def steps_to_profile(step_seconds: float) -> int:
    return min(max(math.ceil(_PROFILE_SECONDS / max(step_seconds, 1e-6)), 2), _PROFILE_STEPS)


def profile_of(
    events: Sequence[ProfileEvent], steps: int, *, on_gpu: bool = False
) -> dict[str, Any]:
    """Seconds for each step, by op, by phase and by kernel.

    On a GPU whose kernels were not seen, the ops that ran on the CPU are only a part of the step,
    so they are not given as its ops.
    """
    ops: dict[str, float] = defaultdict(float)
    phases: dict[str, float] = defaultdict(float)
    kernels: dict[str, float] = defaultdict(float)
    host_ops: dict[str, float] = defaultdict(float)
    is_whole = not on_gpu or any(event.kernel for event in events)
    for event in events:
        seconds = event.seconds / steps
        is_input = event.phase == "input"
        if event.op and is_whole and not is_input:
            ops[event.op] += seconds
        if event.phase and (is_whole or is_input):
            phases[event.phase] += seconds
        if event.kernel:
            kernels[event.kernel] += seconds
        elif on_gpu and not is_input:
            host_ops[event.op] += seconds
    return {
        "ops": dict(ops),
        "phases": dict(phases),
        "kernels": dict(kernels),
        "host_ops": dict(host_ops),
        "launched": _launched(events, steps),
    }


def _launched(events: Sequence[ProfileEvent], steps: int) -> list[dict[str, Any]]:
    counts: Counter[tuple[str, str]] = Counter()
    seconds: dict[tuple[str, str], float] = defaultdict(float)
    for event in events:
        if event.kernel:
            counts[event.op, event.kernel] += 1
            seconds[event.op, event.kernel] += event.seconds
    return [
        {"op": op, "name": name, "count": count / steps, "seconds": seconds[op, name] / steps}
        for (op, name), count in counts.items()
    ]
