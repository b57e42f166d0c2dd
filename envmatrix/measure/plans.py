"""Writing out what a round or an examination is to do, so that any host could do it."""

from __future__ import annotations

import random
from collections.abc import Iterable
from pathlib import Path

from envmatrix.measure import caveats
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.scheduler import Group
from envmatrix.measure.stack_pool import StackPool
from envmatrix.model.inspection import InspectionPlan
from envmatrix.model.lock import Environment
from envmatrix.model.measurement import Case, RoundPlan, RoundRequest, WorkerSpec, Workload
from envmatrix.store.runs import RunFolder
from envmatrix.workflows.workspace import Workspace

_PTX_SECONDS = 1800


class Plans:
    def __init__(
        self, workspace: Workspace, pool: StackPool, method: BenchmarkOptions, folder: RunFolder
    ) -> None:
        self.warnings: dict[str, None] = {}
        self._workspace, self._pool, self._method, self._folder = (
            workspace,
            pool,
            method,
            folder,
        )

    def log(self, number: int) -> Path:
        return self._folder.log(number, self._pool.locks[number].name)

    def round(self, group: Group, built: dict[int, Environment]) -> RoundPlan:
        method = self._method
        seats = [self._seat(n, built[n], cases) for n, cases in group.cases.items() if n in built]
        used = {case.workload for seat in seats for case in seat.cases}
        chosen = tuple(workload for workload in method.workloads if workload.name in used)
        return RoundPlan(
            workers=tuple(seats),
            workloads=chosen,
            gpu=self._workspace.gpu,
            threads=self._threads(chosen),
            alone=group.alone,
            timeout=method.timeout,
            folder=str(Path.cwd()),
            seed=random.getrandbits(32),
            metric=method.metric,
            batch_size=method.batch_size,
            driver=group.driver,
            node=group.node,
        )

    def exam(
        self, number: int, environment: Environment, workload: Workload | None, is_single: bool
    ) -> InspectionPlan:
        """If `is_single`, it is without the control."""
        method = self._method
        cases = method.cases(RoundRequest((), workload.name)) if workload else []
        return InspectionPlan(
            worker=self._seat(number, environment, cases[-1:] if is_single else cases),
            workload=workload,
            gpu=self._workspace.gpu,
            threads=self._threads([workload] if workload else []),
            timeout=method.timeout,
            folder=str(Path.cwd()),
            batch_size=method.batch_size,
            driver=self._pool.driver(number),
        )

    def _seat(self, number: int, environment: Environment, cases: Iterable[Case]) -> WorkerSpec:
        lock, startup = self._pool.locks[number], self._method.timeout
        if warning := caveats.compiles_ptx(lock, self._workspace.gpu):
            startup += _PTX_SECONDS
            if number < self._pool.given and warning not in self.warnings:
                self._workspace.progress.notice(warning)
                self.warnings[warning] = None
        return WorkerSpec(
            stack=number,
            framework=lock.framework,
            environment=environment,
            cases=tuple(cases),
            log=str(self.log(number)),
            startup_timeout=startup,
        )

    def _threads(self, chosen: Iterable[Workload]) -> int | None:
        is_standard = all(workload.is_built_in for workload in chosen)
        return self._method.threads or (1 if is_standard and not self._workspace.gpu else None)
