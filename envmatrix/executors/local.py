"""Rounds on this machine."""

from __future__ import annotations

import time
from dataclasses import replace

from envmatrix.host.device_lock import device_turn
from envmatrix.model.examination import Exam, ExamPlan
from envmatrix.model.measurement import Gpu, Round, RoundPlan
from envmatrix.model.progress import Progress
from envmatrix.rounds import examiner, memory, turns


class LocalExecutor:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def capacity(self, gpu: Gpu | None) -> int:
        return memory.capacity(gpu)

    def play(self, plan: RoundPlan, tick: turns.Tick) -> Round:
        with device_turn(plan.gpu, self._progress):
            started = time.monotonic()
            return replace(turns.play(plan, tick), seconds=time.monotonic() - started)

    def examine(self, plan: ExamPlan, tick: turns.Tick) -> Exam:
        with device_turn(plan.gpu, self._progress):
            return examiner.examine(plan, tick)
