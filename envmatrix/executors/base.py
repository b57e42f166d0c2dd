"""What every executor offers."""

from __future__ import annotations

from typing import Protocol

from envmatrix.model.examination import Exam, ExamPlan
from envmatrix.model.measurement import Gpu, Round, RoundPlan
from envmatrix.rounds.turns import Tick


class Executor(Protocol):
    def capacity(self, gpu: Gpu | None) -> int:
        """How many workers fit side by side."""

    def play(self, plan: RoundPlan, tick: Tick) -> Round:
        """Play a round, and say how long it took once it had the device."""

    def examine(self, plan: ExamPlan, tick: Tick) -> Exam: ...
