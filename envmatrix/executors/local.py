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
from envmatrix.rounds.fork_servers import ForkServers
from envmatrix.rounds.progress import ProgressCallback


class LocalExecutor:
    """This executor runs one round at a time, in this process, while it holds the device's lock."""

    is_parallel = False
    width = 1

    def __init__(self, progress: Progress, *, on_cpu: bool = False) -> None:
        self._progress = progress
        self._on_cpu = on_cpu
        self._servers = ForkServers()

    def site(self) -> Site:
        gpu = None if self._on_cpu else find_gpu()
        return Site(
            node=platform.node(),
            host=machine.describe(gpu),
            gpu=gpu,
            workers_on_cpu=memory.capacity(None),
            workers_on_gpu=memory.capacity(gpu),
            date=str(datetime.date.today()),
        )

    def sites(self, drivers: Collection[str]) -> list[Site]:
        return [self.site()]

    def resume(self, run: str, on_progress: ProgressCallback) -> Iterator[Round]:
        return iter(())

    def run_rounds(
        self, run: str, plans: Sequence[RoundPlan], on_progress: ProgressCallback
    ) -> Iterator[tuple[int, Round]]:
        for position, plan in enumerate(plans):
            yield position, self.run_round(plan, on_progress, self._servers)

    def release(self, keep: Collection[int] = ()) -> None:
        self._servers.release(keep)

    def run_round(
        self, plan: RoundPlan, on_progress: ProgressCallback, servers: ForkServers | None = None
    ) -> Round:
        """The round's `seconds` are those for which it had the device, without the wait for it."""
        with device_turn(plan.gpu, self._progress):
            started = time.monotonic()
            measured = turns.run_round(plan, on_progress, servers)
            return replace(measured, seconds=time.monotonic() - started)

    def inspect(self, plan: InspectionPlan, on_progress: ProgressCallback) -> Inspection:
        with device_turn(plan.gpu, self._progress):
            return inspector.inspect(plan, on_progress)
