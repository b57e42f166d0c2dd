"""What `doctor` asks of a script, which takes its own steps on its own data."""

from __future__ import annotations

import gc
import math
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

from .. import storage
from ..framework import ProfileEvent
from ..inspection import FEEDING_SECONDS, Checks, profile_of, steps_to_profile
from ..timing import OutOfSteps, TakenSteps, TimedCase
from ..training import Unsupported
from . import fetching
from .gate import Gate
from .layer_notes import LayerNotes

_MOST_STEPS = 300  # in one look at the feeding, as a profile of more gets large
_FEWEST_STEPS = 10  # or else so many seconds
_MOST_SECONDS = 5.0
_GENERATOR = "PyFunc"  # the op in which TensorFlow runs a dataset's Python generator


class ScriptChecks(Checks):
    """These checks begin when the script's first step has ended. Any may raise OutOfSteps."""

    def __init__(self, case: TimedCase, gate: Gate, notes: LayerNotes) -> None:
        loop = gate.loop
        self._gate = gate
        self._notes = notes
        usage = case.take_first_step()
        # PyTorch's scaler is an object of its own, which only a search finds.
        is_in_optimizer = loop.framework == "tensorflow"
        super().__init__(
            loop.adapter,
            case,
            usage=usage,
            layers=notes.layers,
            objects=[loop.optimizer] if is_in_optimizer else gc.get_objects(),
        )
        self._framework.layer_names |= notes.names

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "policy_dtype": self._notes.policy_dtype}

    def overflow(self) -> dict[str, Any]:
        """A script's batch cannot be taken again, so it is the next that goes layer by layer."""
        if self._gate.loop.framework == "jax" or not self._layers:
            raise Unsupported("the layers of compiled code cannot be watched")
        with self.case.around_steps(self._framework.overflow()) as found:
            self._take(1)
        return {"overflow": found or None}

    def feeding(self) -> dict[str, Any]:
        with storage.reading() as mounts:
            first = self._watch_feeding()  # this also uses up what was prefetched
        if not first.pop("is_enough"):
            raise OutOfSteps
        second = {}
        with suppress(OutOfSteps):  # a short script has only the first look
            second = self._watch_feeding()
        found = second if second.pop("is_enough", False) else first
        if self._framework.device == "gpu" and found["waiting"]:
            with suppress(OutOfSteps):
                found["held_seconds"] = self._step_without_fetch()
        return {**found, "mounts": mounts}

    def profile(self) -> dict[str, Any]:
        self._take(1)  # some functions trace again on their second call
        estimate = self._take(1)
        wanted = steps_to_profile(estimate.seconds / estimate.number)
        with self.case.around_steps(self._framework.profiling()) as events:
            taken = self._take(wanted)
        return profile_of(events, taken.number, on_gpu=self._framework.device == "gpu")

    def _take(self, count: int, seconds: float = math.inf) -> TakenSteps:
        return self.case.take_steps(count, seconds)

    def _watch_feeding(self) -> dict[str, Any]:
        with self._input_events() as events, self._sampling() as fetches:
            taken = self._take(_MOST_STEPS, FEEDING_SECONDS)
            steps = taken.number
            seconds = taken.seconds
            with suppress(OutOfSteps):
                if steps < _FEWEST_STEPS:
                    taken = self._take(_FEWEST_STEPS - steps, _MOST_SECONDS)
                    steps += taken.number
                    seconds += taken.seconds
        shares = [fetches.share, _waiting_in_graph(profile_of(events, 1), seconds)]
        return {
            "seconds": seconds / steps,
            "waiting": max((share for share in shares if share is not None), default=None),
            "is_enough": steps >= _FEWEST_STEPS or seconds >= FEEDING_SECONDS,
        }

    def _step_without_fetch(self) -> float:
        """A GPU works on while the host fetches, unless it is waited for after each step."""
        with self._input_events() as events, self._sampling() as fetches:
            taken = [self._take(1) for _ in range(_FEWEST_STEPS)]
        seconds = sum(part.seconds for part in taken)
        in_graph = profile_of(events, 1)["phases"].get("input", 0)
        waited: float = max(fetches.fetching, in_graph)
        return max(seconds - waited, 0) / sum(part.number for part in taken)

    def _sampling(self) -> AbstractContextManager[fetching.FetchTime]:
        return fetching.sampling(self._gate.thread, self._gate.place)

    @contextmanager
    def _input_events(self) -> Iterator[list[ProfileEvent]]:
        """TensorFlow fetches within its graph, where only its profiler sees that."""
        events: list[ProfileEvent] = []
        with ExitStack() as profiling:
            if self._gate.loop.framework == "tensorflow":
                with suppress(Unsupported):
                    events = profiling.enter_context(self._framework.profiling(with_kernels=False))
            yield events


def _waiting_in_graph(profile: dict[str, Any], seconds: float) -> float | None:
    """The share of so many seconds in which TensorFlow's ops waited for a batch."""
    waited: float | None = profile["phases"].get("input")
    if waited is None:
        return None
    if len(os.sched_getaffinity(0)) == 1:
        # Old releases then have one thread: the batch is there, but the ops wait for the next one.
        generator = profile["ops"].get(_GENERATOR, 0)
        other_ops = sum(profile["ops"].values()) - generator
        waited = max(waited, min(generator, seconds - other_ops))
    return min(waited / seconds, 1.0)
