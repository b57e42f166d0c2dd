"""Rounds on this machine."""

from __future__ import annotations

from envmatrix.host.gpu import find_gpu
from envmatrix.model.measurement import Gpu, Round, RoundPlan
from envmatrix.rounds import memory, turns


class LocalExecutor:
    def gpu(self) -> Gpu | None:
        return find_gpu()

    def capacity(self, gpu: Gpu | None) -> int:
        return memory.capacity(gpu)

    def play(self, plan: RoundPlan, tick: turns.Tick) -> Round:
        return turns.play(plan, tick)
