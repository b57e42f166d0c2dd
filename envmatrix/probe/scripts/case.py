"""A script as a case: its steps are its own, and it is let through so many at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from ..framework import Usage
from ..timing import OutOfSteps, TakenSteps, TimedCase
from ..training import Unsupported
from .gate import Gate

T = TypeVar("T")

# A loader that waits for a disk goes on while its process is stopped, so each of its threads has a
# batch ready when a turn begins. A turn is to be long against that: so many steps, or seconds.
_LOADER_STEPS = 8
_LOADER_SECONDS = 0.5
_SHARES = 14  # of a short loop: a lead-in and a burst for each turn, and the warm-up
_SHORTEST_PHASE = 20  # steps: a shorter loop is taken for a trial before the real one


class ScriptCase(TimedCase):
    """A script's case is made when its first step has ended."""

    def __init__(self, gate: Gate, first_step: TakenSteps, usage: Usage) -> None:
        """The seconds of the first step are all those since the framework was imported."""
        super().__init__(gate.loop.adapter)
        self._gate = gate
        self._first_step = first_step
        self._usage = usage
        self._history: list[tuple[int, float]] = []  # steps, and their seconds
        self._phase = (gate.loop, gate.loop.phase)
        self._is_past_phase = False

    def take_first_step(self) -> Usage:
        self.steps = self._first_step.number
        self._warmup_seconds = self._first_step.seconds
        self._loss = self._first_step.loss
        return self._usage

    def take_steps(self, count: int, seconds: float) -> TakenSteps:
        taken = self._gate.let_through(count, seconds)
        phase = (self._gate.loop, self._gate.loop.phase)
        if phase == self._phase and not self._is_past_phase:
            self._history.append((taken.number, taken.seconds))
        elif sum(number for number, _ in self._history) < _SHORTEST_PHASE:
            self._phase = phase
            self._history = [(taken.number, taken.seconds)]
        else:
            self._is_past_phase = True
        return taken

    @contextmanager
    def around_steps(self, context: AbstractContextManager[T]) -> Iterator[T]:
        entered = ExitStack()
        try:
            yield self._gate.call(lambda: entered.enter_context(context))
        finally:
            self._gate.call(entered.close)

    def place_ops(self) -> dict[str, Any]:
        """It must be a step of the loop that was timed."""
        if not (self._gate.has_ended or self._is_past_phase):
            reply = super().place_ops()
            if not (self._gate.has_ended or self._is_past_phase):
                return reply
        raise OutOfSteps

    def before_last_loss(self) -> None:
        if not self._gate.has_ended:
            self._gate.call(self._gate.loop.forget_losses)

    def burst(self, seconds: float, lead_in: float) -> dict[str, Any]:
        self._estimate = self._estimate or seconds
        least = min(_LOADER_STEPS * self._estimate, _LOADER_SECONDS)
        self.time(self._steps_in(max(lead_in, least)), at_most=max(lead_in, _LOADER_SECONDS))
        seconds = max(seconds, least)
        self._estimate = self.time(self._steps_in(seconds), at_most=seconds + _LOADER_SECONDS)
        if not self._history:
            raise Unsupported("the script takes only one step, so it has none to time")
        return {
            "seconds": self._estimate,
            "loss_finite": self._is_loss_finite(),
            "steps": self.steps,
        }

    def _steps_in(self, seconds: float) -> int:
        """A loop that is known to be short must last for all its turns."""
        steps = super()._steps_in(seconds)
        length = self._gate.loop.length
        return min(steps, max(length // _SHARES, 1)) if length else steps

    def time(self, steps: int, at_most: float = math.inf) -> float:
        """Once the script's first loop has ended, this is the mean of the steps that it had.

        Bursts last for a time, so a faster stack would be timed in a later loop than a slower one.
        The long look goes on into those loops, since it compares step with step.
        """
        if not self._is_past_phase:
            phase = self._phase
            with suppress(OutOfSteps):
                seconds = super().time(steps, at_most)
                if self._phase == phase and not self._is_past_phase:
                    return seconds
        # Some functions trace again in their second step.
        history = self._history[1:] or self._history
        number = sum(number for number, _ in history)
        return sum(seconds for _, seconds in history) / number if number else 0.0
