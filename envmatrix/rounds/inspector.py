"""An inspection: one worker looks into a stack's start, or a workload, for `doctor`."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from envmatrix.host.sampling import GpuSampler
from envmatrix.model.inspection import Inspection, InspectionPlan, Observation, Scaling
from envmatrix.model.measurement import AS_IS, DTYPES, Case, Command, Failure, Runtime
from envmatrix.rounds import protocol, runtime
from envmatrix.rounds.progress import ProgressCallback
from envmatrix.rounds.protocol import Reply, WorkerRequest
from envmatrix.rounds.worker import NO_TIMEOUT, Worker, WorkerFailure
from envmatrix.store import logs

# For following the loss, unless the user names the steps.
_USUAL_STEPS = 100
_USUAL_SECONDS = 10.0
# For trying larger batches.
_BATCH_FACTORS = (1, 4, 16)
_LONGEST_STEP = 0.5
_BURSTS = 5

_LONGEST_QUOTE = 300


def inspect(plan: InspectionPlan, on_progress: ProgressCallback) -> Inspection:
    path = plan.workload.path if plan.workload else None
    command = plan.workload.command if plan.workload else None
    sampler = GpuSampler(plan.gpu)
    on_progress("starting", 0)
    try:
        worker = Worker(
            plan.worker.environment,
            log=plan.worker.log,
            folder=plan.folder,
            variables=runtime.worker_variables(plan.gpu, plan.threads),
            shared=[Path(path).parent] if path else [],
            user_command=command.arguments if command else (),
        )
        with closing(worker):
            inspector = _Inspector(plan, worker, sampler, on_progress)
            inspection = inspector.watch_script(command) if command else inspector.inspect_cases()
    except WorkerFailure as error:
        inspection = Inspection(failure=error.failure)
    finally:
        conditions = sampler.finish()
    return replace(inspection, conditions=conditions)


class _Inspector:
    """The inspector takes a worker through the checks. One that fails costs only that check."""

    def __init__(
        self,
        plan: InspectionPlan,
        worker: Worker,
        sampler: GpuSampler,
        on_progress: ProgressCallback,
    ) -> None:
        self._plan = plan
        self._worker = worker
        self._sampler = sampler
        self._on_progress = on_progress
        self._cases = plan.worker.cases
        self._path = plan.workload.path if plan.workload else None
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
        scaling = []
        if len(observations) == 2 and not plan.only_profile:
            with suppress(WorkerFailure):  # memory, as a rule; the smaller batches stand
                for point in self._scaling(observations):
                    scaling.append(point)
        return Inspection(runtime=started, observations=tuple(observations), scaling=tuple(scaling))

    def watch_script(self, command: Command) -> Inspection:
        case = self._cases[0]
        self._on_progress("watching the script", 0)
        request = protocol.WatchScript(
            arguments=tuple(
                word.replace("{precision}", case.precision) for word in command.arguments
            ),
            precision=None if case.precision == AS_IS else case.precision,
            device=self._worker.environment.device,
            steps=self._plan.steps,
            timeout=self._timeout,
        )
        with self._sampler.sampling(workers=1):
            reply = self._worker.ask(request, NO_TIMEOUT)
        if reply.fit:
            return Inspection(observations=(_observation_of_fit(case.workload, reply.fit),))
        reason = reply.why_no_fit
        last_line = logs.last_line(Path(self._worker.log))
        if reply.exit_status and last_line:
            reason += f": {last_line[:_LONGEST_QUOTE]}"
        failure = Failure("error", reason, self._worker.log)
        return Inspection(observations=(Observation(case, failure=failure),))

    def _with_libraries(self, started: Runtime) -> Runtime:
        with suppress(WorkerFailure):  # a check has killed it, and says so itself
            return runtime.with_libraries(started, self._worker, self._plan.timeout)
        return started

    def _try_gpu(self) -> Observation:
        with self._sampler.sampling(workers=1):
            return self._take_first_step(Case("conv", "fp32"), batch_size=1)

    def _observe(self, case: Case) -> Observation:
        self._on_progress(f"inspecting {case.workload} in {case.precision}", 0)
        seen = self._take_first_step(case, batch_size=self._plan.batch_size)
        if seen.failure:
            return seen
        gaps: dict[str, str] = {}
        if not self._plan.only_profile:
            seen = self._with_losses(seen, gaps)
            if case == self._cases[-1]:
                with self._sampler.sampling(workers=1):
                    seen = replace(seen, feeding=self._check(protocol.TimeFeeding(case), gaps))
        profile = self._check(protocol.TakeProfile(case), gaps)
        return replace(seen, profile=profile, gaps=gaps)

    def _take_first_step(self, case: Case, *, batch_size: int | None) -> Observation:
        request = protocol.BeginInspection(case=case, path=self._path, batch_size=batch_size)
        try:
            reply = self._ask(request)
        except WorkerFailure as error:
            return Observation(case, failure=error.failure)
        return Observation(
            case,
            dtype=reply.dtype,
            device=reply.device,
            batch_size=reply.batch_size,
            layers=reply.layers,
            is_scaled=reply.is_scaled,
        )

    def _with_losses(self, seen: Observation, gaps: dict[str, str]) -> Observation:
        """Steps that the user has named are followed in parts, so that progress shows."""
        case = seen.case
        wanted = self._plan.steps or _USUAL_STEPS
        while True:
            left = wanted - len(seen.losses)
            request = protocol.FollowLoss(case=case, steps=left, seconds=_USUAL_SECONDS)
            part = self._check(request, gaps)
            if not (part and part.losses):
                return seen
            seen = replace(seen, losses=seen.losses + part.losses, scales=seen.scales + part.scales)
            if not math.isfinite(part.losses[-1]):
                found = self._check(protocol.FindOverflow(case), gaps)
                return replace(seen, overflow=found.overflow if found else None)
            if not self._plan.steps or len(seen.losses) >= wanted:
                return seen
            self._on_progress(f"following the loss in {case.precision}", len(seen.losses) / wanted)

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

    def _check(self, request: WorkerRequest[Reply], gaps: dict[str, str]) -> Reply | None:
        """The reply, or else None, with the reason added to `gaps`."""
        try:
            return self._ask(request)
        except WorkerFailure as error:
            is_expected = error.exception == protocol.UNSUPPORTED
            gaps[request.method] = error.detail if is_expected else error.failure.reason
            return None

    def _ask(self, request: WorkerRequest[Reply]) -> Reply:
        return self._worker.ask(request, self._timeout)


def _observation_of_fit(workload: str, fit: protocol.WatchedFit) -> Observation:
    """A script sets its own precision, which its model's policy tells."""
    precision = next((name for name, dtype in DTYPES.items() if dtype == fit.policy_dtype), AS_IS)
    return Observation(
        Case(workload, precision),
        dtype=fit.dtype,
        device=fit.device,
        layers=fit.layers,
        is_scaled=fit.is_scaled,
        losses=fit.losses,
        scales=fit.scales,
        overflow=fit.overflow,
        profile=fit.profile,
        feeding=fit.feeding,
    )
