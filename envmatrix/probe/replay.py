"""A reproducer as a case, so that `reduce` can try many of them in one worker."""

from __future__ import annotations

import runpy
import time

from .framework import FrameworkAdapter
from .timing import TakenSteps, TimedCase


class ReplayedCase(TimedCase):
    """The script is run up to its own timing, and its `step` is then called from here."""

    def __init__(self, framework: FrameworkAdapter, path: str) -> None:
        super().__init__(framework)
        framework.set_precision("fp32")  # the last script may have changed the policy
        self._step = runpy.run_path(path, run_name="reproducer")["step"]
        self.time(1)  # this one traces and compiles
        self._estimate = self.time(1)

    def take_steps(self, count: int, seconds: float) -> TakenSteps:
        number = 0
        started = time.perf_counter()
        while number < count and not (number and time.perf_counter() - started > seconds):
            self._step()
            number += 1
        self._framework.wait(None)
        return TakenSteps(number, time.perf_counter() - started, None)
