"""One worker's examination. A check that fails costs only that check."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from envmatrix.host.sampling import Sampler
from envmatrix.model.inspection import Inspection, InspectionPlan, Observation, Scaling
from envmatrix.model.measurement import AS_IS, DTYPES, Case, Command, Failure, Runtime
from envmatrix.rounds import runtime
from envmatrix.rounds.progress import ProgressCallback
from envmatrix.rounds.worker import WEEK, Worker, WorkerFailure
from envmatrix.store import codec, records

_USUAL_STEPS, _USUAL_SECONDS = 100, 10.0  # for following the loss, unless the user names the steps
_GROWTH, _LONGEST_STEP = (1, 4, 16), 0.5


def inspect(plan: InspectionPlan, tick: ProgressCallback) -> Inspection:
    seat, workload = plan.worker, plan.workload
    variables = runtime.worker_variables(plan.gpu, plan.threads)
    folders = [Path(workload.path).parent] if workload and workload.path else []
    arguments = workload.command.arguments if workload and workload.command else ()
    sampler, exam = Sampler(plan.gpu), Inspection()
    tick("starting", 0)
    try:
        worker = Worker(seat.environment, seat.log, plan.folder, variables, folders, arguments)
        with closing(worker):
            examiner = _Inspector(plan, worker, sampler, tick)
            exam = examiner.watch(workload.command) if workload and workload.command else examiner()
    except WorkerFailure as error:
        exam = Inspection(failure=error.failure)
    finally:
        conditions = sampler.finish()
    return replace(exam, conditions=conditions)


class _Inspector:
    def __init__(
        self, plan: InspectionPlan, worker: Worker, sampler: Sampler, tick: ProgressCallback
    ) -> None:
        self._plan, self._worker, self._sampler, self._tick = plan, worker, sampler, tick
        self._patience = plan.worker.startup_timeout

    def __call__(self) -> Inspection:
        plan, seat = self._plan, self._plan.worker
        started = runtime.start(
            self._worker,
            seat.framework,
            seat.environment,
            plan.gpu,
            log=seat.log,
            timeout=self._patience,
            threads=plan.threads,
        )
        started = self._with_libraries(started)
        if plan.workload:
            observations = tuple(map(self._observe, seat.cases))
        else:
            observations = tuple(self._try_gpu())
        started = self._with_libraries(started)
        scaling: list[Scaling] = []
        if len(observations) == 2 and not plan.only_profile:
            with suppress(WorkerFailure):  # memory, as a rule; the smaller batches stand
                scaling.extend(self._scaling(observations))
        return Inspection(started, None, observations, tuple(scaling))

    def watch(self, command: Command) -> Inspection:
        plan, case = self._plan, self._plan.worker.cases[0]
        self._tick("watching the script", 0)
        arguments = [word.replace("{precision}", case.precision) for word in command.arguments]
        with self._sampler.sampling(workers=1):
            seen = self._worker.ask(
                "watch",
                WEEK,
                arguments=arguments,
                precision=None if case.precision == AS_IS else case.precision,
                device=plan.worker.environment.device,
                steps=plan.steps,
                patience=self._patience,
            )
        if "ended" in seen:
            said = records.last_line(Path(plan.worker.log))
            reason = seen["ended"] + f": {said[:300]}" * bool(said and "status" in seen["ended"])
            failure = Failure("error", reason, plan.worker.log)
            return Inspection(observations=(Observation(case, failure),))
        precision = next((name for name in DTYPES if DTYPES[name] == seen["policy"]), AS_IS)
        return Inspection(observations=(_restored(replace(case, precision=precision), seen),))

    def _with_libraries(self, started: Runtime) -> Runtime:
        environment = self._plan.worker.environment
        with suppress(WorkerFailure):  # a check has killed it, and says so itself
            return runtime.with_libraries(started, self._worker, environment, self._plan.timeout)
        return started

    def _try_gpu(self) -> Iterator[Observation]:
        if self._plan.tries_gpu:
            case = Case("conv", "fp32")
            try:
                with self._sampler.sampling(workers=1):
                    yield _restored(case, self._ask("admit", case, **self._details(case, 1)))
            except WorkerFailure as error:
                yield Observation(case, error.failure)

    def _observe(self, case: Case) -> Observation:
        self._tick(f"examining {case.workload} in {case.precision}", 0)
        try:
            seen = self._ask("admit", case, **self._details(case, self._plan.batch_size))
        except WorkerFailure as error:
            return Observation(case, error.failure)
        seen["gaps"] = {}

        def check(name: str, **arguments: object) -> dict[str, Any] | None:
            try:
                return self._ask("examine", case, check=name, **arguments)
            except WorkerFailure as error:
                seen["gaps"][name] = error.failure.reason.removeprefix("Unsupported: ")
                return None

        if not self._plan.only_profile:
            seen |= {"losses": [], "scales": []}
            wanted = self._plan.steps or _USUAL_STEPS
            while part := check(
                "follow", steps=wanted - len(seen["losses"]), seconds=_USUAL_SECONDS
            ):
                seen["losses"] += part["losses"]
                seen["scales"] += part["scales"]
                if part["losses"] and not math.isfinite(part["losses"][-1]):
                    seen["overflow"] = check("overflow") or None
                    break
                if not (self._plan.steps and part["losses"]) or len(seen["losses"]) >= wanted:
                    break
                self._tick(f"following the loss in {case.precision}", len(seen["losses"]) / wanted)
            if case == self._plan.worker.cases[-1]:
                with self._sampler.sampling(workers=1):
                    seen["feeding"] = check("feeding")
        return _restored(case, seen | {"profile": check("profile")})

    def _scaling(self, observations: tuple[Observation, ...]) -> Iterator[Scaling]:
        """The speed-up at larger and larger batches, for as long as a step is short."""
        usual, feeding = observations[-1].batch_size, observations[-1].feeding
        if not (usual and feeding) or any(seen.failure for seen in observations):
            return
        step, cases = feeding.held_seconds or feeding.seconds, self._plan.worker.cases
        sizes = [usual * growth for growth in _GROWTH if step * growth < _LONGEST_STEP]
        for size in sizes if len(sizes) > 1 else ():
            self._tick(f"trying a batch of {size}", 0)
            for case in cases:
                self._ask("build", case, resize=True, **self._details(case, size))
                self._ask("warm", case)
            turns = [
                [self._ask("burst", case, seconds=0.05, lead_in=0.01)["seconds"] for case in cases]
                for _ in range(5)
            ]
            yield Scaling(size, statistics.median(control / lower for control, lower in turns))

    def _details(self, case: Case, size: int | None) -> dict[str, object]:
        path = self._plan.workload and self._plan.workload.path
        return {"name": case.workload, "path": path, "precision": case.precision, "size": size}

    def _ask(self, do: str, case: Case, **arguments: object) -> dict[str, Any]:
        return self._worker.ask(do, self._patience, case=case.precision, **arguments)


def _restored(case: Case, seen: dict[str, Any]) -> Observation:
    return codec.restore(Observation, seen | {"case": vars(case)})
