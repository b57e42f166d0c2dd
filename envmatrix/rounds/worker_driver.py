"""One stack's part in a round. A case that kills the worker costs only that case."""

from __future__ import annotations

import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from envmatrix.model.measurement import Case, Failure, Measurement, RoundPlan, Runtime, WorkerSpec
from envmatrix.rounds import runtime
from envmatrix.rounds.worker import Worker, WorkerFailure


class WorkerDriver:
    def __init__(
        self, seat: WorkerSpec, plan: RoundPlan, memory: int | None, cores: list[int]
    ) -> None:
        self.seat = seat
        self._plan = plan
        self._memory = memory
        self._cores = cores
        self._results = {case: Measurement(seat.stack, case) for case in seat.cases}
        self._runtime: Runtime | None = None
        self._worker: Worker | None = None
        self._is_pinned = False
        self._is_dismissed = False
        self._starting = threading.Lock()

    def is_playing(self, case: Case) -> bool:
        return case in self._results and self._results[case].failure is None

    def prepare(self) -> None:
        """Start a worker, build every model, and then warm each up."""
        while self._cases() and not self._is_dismissed:
            try:
                self._start()
            except WorkerFailure as error:
                for case in self._cases():
                    self._update(case, failure=error.failure)
                return
            built = all(self._build(case) for case in self._cases())
            if built and all(self._warm(case) for case in self._cases()):
                return

    def turn(self, case: Case, seconds: float, lead_in: float) -> None:
        assert self._worker
        try:
            if self._cores and not self._is_pinned:
                self._worker.ask("pin", self._plan.timeout, cores=self._cores)
                self._is_pinned = True
            reply = self._ask("burst", case, self._plan.timeout, seconds=seconds, lead_in=lead_in)
            if self._plan.metric == "memory":
                self._update(case, **self._worker.ask("peak", self._plan.timeout))
        except WorkerFailure as error:
            if not self._survives(case, error):
                self.prepare()
        else:
            times = (*self._results[case].seconds, reply["seconds"])
            self._record(case, seconds=times, loss_finite=reply["loss_finite"])

    def finish(self) -> list[Measurement]:
        # Only now has every library that the cases need been loaded.
        if self._worker and self._runtime and self._cases():
            with suppress(WorkerFailure):  # the times stand, even if it has died since
                self._runtime = runtime.with_libraries(
                    self._runtime, self._worker, self.seat.environment, self._plan.timeout
                )
        return [replace(result, runtime=self._runtime) for result in self._results.values()]

    def dismiss(self) -> None:
        """End the worker for good. Any thread may call this."""
        with self._starting:
            self._is_dismissed = True
            if self._worker:
                self._worker.kill()

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    def _cases(self) -> list[Case]:
        return [case for case in self._results if self.is_playing(case)]

    def _start(self) -> None:
        seat, plan = self.seat, self._plan
        variables = runtime.worker_variables(plan.gpu, plan.threads)
        folders = [Path(workload.path).parent for workload in plan.workloads if workload.path]
        with self._starting:
            self.close()
            self._worker = Worker(seat.environment, seat.log, plan.folder, variables, folders)
            self._is_pinned = False
            if self._is_dismissed:
                self._worker.kill()
        self._runtime = runtime.start(
            self._worker,
            seat.framework,
            seat.environment,
            plan.gpu,
            log=seat.log,
            timeout=seat.startup_timeout,
            threads=plan.threads,
            memory=self._memory,
        )

    def _build(self, case: Case) -> bool:
        """Whether the worker is still alive afterwards."""
        path = next(w.path for w in self._plan.workloads if w.name == case.workload)
        details = {"name": case.workload, "path": path, "precision": case.precision}
        try:
            self._ask(
                "build", case, self.seat.startup_timeout, size=self._plan.batch_size, **details
            )
        except WorkerFailure as error:
            return self._survives(case, error)
        return True

    def _warm(self, case: Case) -> bool:
        try:
            seen = self._ask("warm", case, self.seat.startup_timeout)
            self._record(case, **seen | {"losses": tuple(seen["losses"])})
        except WorkerFailure as error:
            return self._survives(case, error)
        return True

    def _ask(self, do: str, case: Case, timeout: float, **arguments: object) -> dict[str, Any]:
        assert self._worker
        return self._worker.ask(do, timeout, case=f"{case.workload} {case.precision}", **arguments)

    def _survives(self, case: Case, error: WorkerFailure) -> bool:
        self._update(case, failure=error.failure)
        return not error.fatal

    def _record(self, case: Case, **seen: Any) -> None:
        self._update(case, **seen)
        if seen["loss_finite"] is False:
            self._update(case, failure=Failure("numerics", "the loss is not finite", self.seat.log))
        elif self._plan.gpu and seen.get("device") == "cpu":
            reason = "its weights and its loss are on the CPU"
            self._update(case, failure=Failure("cpu-fallback", reason, self.seat.log))

    def _update(self, case: Case, **changes: Any) -> None:
        self._results[case] = replace(self._results[case], **changes)
