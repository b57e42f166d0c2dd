"""An inspection: one worker looks into a stack's start, or a workload, for `doctor`."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from envmatrix.host.sampling import GpuSampler
from envmatrix.model.inspection import Inspection, InspectionPlan, Observation, Scaling
from envmatrix.model.measurement import Case, Runtime
from envmatrix.rounds import protocol, runtime
from envmatrix.rounds.case_inspector import CaseInspector
from envmatrix.rounds.progress import ProgressCallback
from envmatrix.rounds.protocol import Reply, WorkerRequest
from envmatrix.rounds.script_inspector import ScriptInspector
from envmatrix.rounds.worker import Worker, WorkerFailure

# For trying larger batches.
_BATCH_FACTORS = (1, 4, 16)
_LONGEST_STEP = 0.5
_BURSTS = 5


def inspect(plan: InspectionPlan, on_progress: ProgressCallback) -> Inspection:
    sampler = GpuSampler(plan.gpu)
    on_progress("starting", 0)
    try:
        if plan.workload and plan.workload.is_script:
            inspection = ScriptInspector(plan, sampler, on_progress).inspect_script()
        else:
            with closing(_start_worker(plan)) as worker:
                inspection = _WorkloadInspector(plan, worker, sampler, on_progress).inspect_cases()
    except WorkerFailure as error:
        inspection = Inspection(failure=error.failure)
    finally:
        conditions = sampler.finish()
    return replace(inspection, conditions=conditions)


def _start_worker(plan: InspectionPlan) -> Worker:
    path = plan.workload.path if plan.workload else None
    return Worker(
        plan.worker.environment,
        log=plan.worker.log,
        folder=plan.folder,
        variables=runtime.worker_variables(plan.gpu, plan.threads),
        shared=[Path(path).parent] if path else [],
    )


class _WorkloadInspector(CaseInspector):
    """This inspector has one worker, which starts the framework and builds every case."""

    def __init__(
        self,
        plan: InspectionPlan,
        worker: Worker,
        sampler: GpuSampler,
        on_progress: ProgressCallback,
    ) -> None:
        super().__init__(plan, sampler, on_progress)
        self._worker = worker
        self._timeout = plan.worker.startup_timeout

    def inspect_cases(self) -> Inspection:
        plan = self._plan
        started = runtime.start(
            self._worker,
            plan.worker.framework,
            plan.gpu,
            timeout=self._timeout,
            threads=plan.threads,
        )
        started = self._with_libraries(started)
        observations = []
        if plan.workload:
            observations = [self._observe(case) for case in self._cases]
        elif plan.tries_gpu:
            observations = [self._try_gpu()]
        started = self._with_libraries(started)
        if plan.workload:
            observations = [self._with_profile(seen) for seen in observations]
        scaling = []
        if len(observations) == 2 and not plan.only_profile:
            with suppress(WorkerFailure):  # memory, as a rule; the smaller batches stand
                for point in self._scaling(observations):
                    scaling.append(point)
        return Inspection(runtime=started, observations=tuple(observations), scaling=tuple(scaling))

    def _with_libraries(self, started: Runtime) -> Runtime:
        with suppress(WorkerFailure):  # a check has killed it, and says so itself
            return runtime.with_libraries(started, self._worker, self._plan.timeout)
        return started

    def _try_gpu(self) -> Observation:
        with self._sampler.sampling(workers=1):
            return self._take_first_step(Case("conv", "fp32"), batch_size=1)

    def _scaling(self, observations: Sequence[Observation]) -> Iterator[Scaling]:
        """The speed-up at larger and larger batches, for as long as a step is short."""
        usual_size = observations[-1].batch_size
        feeding = observations[-1].feeding
        if not (usual_size and feeding) or any(seen.failure for seen in observations):
            return
        step_seconds = feeding.held_seconds or feeding.seconds
        factors = [factor for factor in _BATCH_FACTORS if step_seconds * factor < _LONGEST_STEP]
        if len(factors) < 2:
            return
        control, lower = self._cases
        for size in (usual_size * factor for factor in factors):
            self._on_progress(f"trying a batch of {size}", 0)
            for case in self._cases:
                self._ask(
                    protocol.BuildCase(case=case, path=self._path, batch_size=size, resize=True)
                )
                self._ask(protocol.WarmUp(case))
            speedups = [self._time(control) / self._time(lower) for _ in range(_BURSTS)]
            yield Scaling(size, statistics.median(speedups))

    def _time(self, case: Case) -> float:
        return self._ask(protocol.TimeBurst(case=case, seconds=0.05, lead_in=0.01)).seconds

    def _ask(self, request: WorkerRequest[Reply]) -> Reply:
        return self._worker.ask(request, self._timeout)
