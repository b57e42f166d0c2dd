"""Rounds on this machine."""

from __future__ import annotations

import datetime
import platform
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from envmatrix.host import machine
from envmatrix.host.device_lock import device_turn
from envmatrix.host.gpu import find_gpu
from envmatrix.model.cluster import Site
from envmatrix.model.inspection import Inspection, InspectionPlan
from envmatrix.model.measurement import Round, RoundPlan
from envmatrix.model.progress import Progress
from envmatrix.rounds import inspector, memory, turns


class LocalExecutor:
    is_parallel = False
    width = 1
    preferred: str | None = None

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._on_cpu = False

    def site(self, on_cpu: bool) -> Site:
        self._on_cpu, gpu = on_cpu, None if on_cpu else find_gpu()
        fitting = (memory.capacity(None), memory.capacity(gpu))
        return Site(
            platform.node(), machine.describe(gpu), gpu, *fitting, str(datetime.date.today())
        )

    def sites(self, drivers: Collection[str]) -> list[Site]:
        return [self.site(self._on_cpu)]

    def resume(self, run: str, tick: turns.Tick) -> Iterator[Round]:
        return iter(())

    def play(self, plans: Sequence[RoundPlan], tick: turns.Tick) -> Iterator[tuple[int, Round]]:
        for position, plan in enumerate(plans):
            with device_turn(plan.gpu, self._progress):
                started = time.monotonic()
                measured = replace(turns.play(plan, tick), seconds=time.monotonic() - started)
            yield position, measured

    def examine(self, plan: InspectionPlan, tick: turns.Tick) -> Inspection:
        with device_turn(plan.gpu, self._progress):
            return inspector.examine(plan, tick)
