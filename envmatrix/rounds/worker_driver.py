"""One stack's part in a round."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from envmatrix.model.device import OpPlacement
from envmatrix.model.measurement import (
    Case,
    Failure,
    Measurement,
    RoundPlan,
    Runtime,
    Trace,
    WorkerSpec,
)
from envmatrix.rounds import protocol, runtime
from envmatrix.rounds.fork_servers import ForkServer, ForkServers
from envmatrix.rounds.protocol import Reply, WorkerRequest
from envmatrix.rounds.worker import Worker, WorkerFailure


class WorkerDriver:
    """A driver takes one stack's worker through a round, and collects a measurement of each case.

    A case that kills the worker costs only that case: a new worker is started for the others.
    """

    def __init__(
        self,
        spec: WorkerSpec,
        plan: RoundPlan,
        *,
        gpu_memory: int | None,
        cores: Sequence[int],
        servers: ForkServers | None = None,
    ) -> None:
        """The worker may take `gpu_memory` bytes, and is timed on `cores` if any are given.

        With `servers`, it may be a copy of one of them.
        """
        self.spec = spec
        self._plan = plan
        self._gpu_memory = gpu_memory
        self._cores = tuple(cores)
        self._results = {
            case: Measurement(spec.stack, case, trace=Trace() if case in spec.followed else None)
            for case in spec.cases
        }
        self._runtime: Runtime | None = None
        self._worker: Worker | None = None
        self._servers = servers
        self._server: ForkServer | None = None  # of which the worker is a copy
        self._has_affinity = False
        self._is_stopped = False
        self._is_lost = False  # the worker died in the long look, and is not started again
        self._starting = threading.Lock()

    def is_measuring(self, case: Case) -> bool:
        """Whether the case is one of this worker's, and has not failed."""
        return case in self._results and self._results[case].failure is None

    def prepare(self) -> None:
        """Start a worker, build every model, and then warm each up."""
        while self._live_cases() and not self._is_stopped:
            try:
                self._start()
            except WorkerFailure as error:
                for case in self._live_cases():
                    self._fail(case, error.failure)
                return
            is_alive = all(self._build(case) for case in self._live_cases())
            if is_alive and all(self._warm_up(case) for case in self._live_cases()):
                return

    def take_turn(self, case: Case, *, seconds: float, lead_in: float) -> None:
        timeout = self._plan.timeout
        result = self._results[case]
        try:
            if self._cores and not self._has_affinity:
                self._ask(protocol.SetAffinity(self._cores), timeout)
                self._has_affinity = True
            request = protocol.TimeBurst(case=case, seconds=seconds, lead_in=lead_in)
            burst = self._ask(request, timeout)
            if self._plan.metric == "memory":
                peak = self._ask(protocol.ReadPeakMemory(), timeout)
                result = replace(result, peak_bytes=peak.peak_bytes)
        except WorkerFailure as error:
            self._fail(case, error.failure)
            if error.fatal:
                self.prepare()
            return
        times = (*result.seconds, burst.seconds)
        self._record(
            replace(result, seconds=times, loss_finite=burst.loss_finite, steps=burst.steps)
        )

    def result(self, case: Case) -> Measurement:
        """What has been measured of a case so far."""
        return self._results[case]

    def follow(self, case: Case, *, until: int, seconds: float) -> bool:
        """Take a turn of the long look. Tells whether the case can go on.

        A failure here is the trace's alone, as the stacks that are not followed never get so far.
        """
        result = self._results[case]
        trace = result.trace
        assert trace
        if self._is_lost:
            return False
        request = protocol.ExtendTrace(case=case, until=until, seconds=seconds)
        started = time.monotonic()
        try:
            reply = self._ask(request, seconds + self._plan.timeout)
        except WorkerFailure as error:
            self._is_lost = error.fatal
            self._results[case] = replace(result, trace=replace(trace, failure=error.failure))
            return False
        trace = Trace(
            blocks=reply.blocks,
            seconds=trace.seconds + time.monotonic() - started,
            failure=self._not_finite() if reply.loss_finite is False else None,
        )
        self._results[case] = replace(result, trace=trace, steps=reply.steps)
        return not (reply.has_ended or trace.failure)

    def cut_short(self, case: Case) -> None:
        result = self._results[case]
        assert result.trace
        self._results[case] = replace(result, trace=replace(result.trace, is_cut_short=True))

    def finish(self) -> list[Measurement]:
        # Only now has every library that the cases need been loaded.
        if self._worker and self._runtime and self._live_cases():
            with suppress(WorkerFailure):  # the times stand, even if it has died since
                self._runtime = runtime.with_libraries(
                    self._runtime, self._worker, self._plan.timeout
                )
        results = [replace(result, runtime=self._runtime) for result in self._results.values()]
        return [self._with_placement(result) for result in results]

    def give_server_back(self) -> None:
        """End the copy, and leave its server for a later round."""
        if self._servers and self._server:
            with suppress(WorkerFailure):
                self._ask(protocol.Leave(), self._plan.timeout)
                self._worker = None
                self._servers.give_back(self.spec.stack, self._server)

    def stop(self) -> None:
        """Kill the worker, and start no other. Any thread may call this."""
        with self._starting:
            self._is_stopped = True
            if self._worker:
                self._worker.kill()

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    def _with_placement(self, result: Measurement) -> Measurement:
        """This comes after every worker's turns, so that it can disturb none."""
        if result.case in self.spec.placed and not (result.failure or self._is_lost):
            with suppress(WorkerFailure):  # then it is not known
                return replace(result, placement=self._place(result.case))
        return result

    def _place(self, case: Case) -> OpPlacement:
        return self._ask(protocol.PlaceOps(case), self.spec.startup_timeout)

    def _live_cases(self) -> list[Case]:
        return [case for case in self._results if self.is_measuring(case)]

    def _start(self) -> None:
        plan = self._plan
        if not self._copy_idle_server():
            self._import_framework()
        if plan.seed_offset:
            self._ask(protocol.OffsetSeeds(plan.seed_offset), plan.timeout)

    def _copy_idle_server(self) -> bool:
        server = self._servers.take(self.spec, self._plan) if self._servers else None
        if not server:
            return False
        self._replace_worker(lambda: server.worker)
        self._runtime = server.runtime
        with suppress(WorkerFailure):  # that it was killed while idle says nothing of the stack
            self._copy(server)
        return self._server is not None

    def _import_framework(self) -> None:
        plan = self._plan
        worker = self._replace_worker(self._new_worker)
        self._runtime = runtime.start(
            worker,
            self.spec.framework,
            plan.gpu,
            timeout=self.spec.startup_timeout,
            threads=plan.threads,
            memory=self._gpu_memory,
        )
        if self._servers and (
            server := self._servers.admit(self.spec, plan, worker, self._runtime)
        ):
            self._copy(server)

    def _copy(self, server: ForkServer) -> None:
        if self._ask(protocol.Fork(), self._plan.timeout).is_copy:
            server.copies += 1
            self._server = server

    def _new_worker(self) -> Worker:
        plan = self._plan
        return Worker(
            self.spec.environment,
            log=self.spec.log,
            folder=plan.folder,
            variables=runtime.worker_variables(plan.gpu, plan.threads)
            | runtime.memory_variables(plan.gpu, self._gpu_memory),
            shared=[Path(workload.path).parent for workload in plan.workloads if workload.path],
        )

    def _replace_worker(self, make: Callable[[], Worker]) -> Worker:
        with self._starting:
            self.close()
            self._server = None
            self._worker = make()
            self._has_affinity = False
            if self._is_stopped:
                self._worker.kill()
            return self._worker

    def _build(self, case: Case) -> bool:
        """Tells whether the worker is still alive afterwards."""
        workload = next(own for own in self._plan.workloads if own.name == case.workload)
        request = protocol.BuildCase(
            case=case, path=workload.path, batch_size=self._plan.batch_size
        )
        try:
            self._ask(request, self.spec.startup_timeout)
        except WorkerFailure as error:
            self._fail(case, error.failure)
            return not error.fatal
        return True

    def _warm_up(self, case: Case) -> bool:
        """Tells whether the worker is still alive afterwards."""
        long_look = self._plan.long_look
        request = protocol.WarmUp(case, traced_steps=long_look.steps if long_look else None)
        try:
            reply = self._ask(request, self.spec.startup_timeout)
            if self._plan.metric == "memory" and self._plan.gpu:
                self._ask(protocol.ResetPeakMemory(), self._plan.timeout)
        except WorkerFailure as error:
            self._fail(case, error.failure)
            return not error.fatal
        assert self._runtime
        warmed = replace(
            self._results[case],
            losses=reply.losses,
            loss_finite=reply.loss_finite,
            warmup_seconds=reply.warmup_seconds,
            startup_seconds=self._runtime.import_seconds + reply.warmup_seconds,
            steps=reply.steps,
            dtype=reply.dtype,
            device=reply.device,
            xla=reply.xla,
            tf32=reply.tf32,
        )
        self._record(warmed)
        return True

    def _ask(self, request: WorkerRequest[Reply], timeout: float) -> Reply:
        assert self._worker
        return self._worker.ask(request, timeout)

    def _record(self, result: Measurement) -> None:
        """Keep a result, as a failure if it shows that its times are worthless."""
        self._results[result.case] = result
        if result.loss_finite is False:
            self._fail(result.case, self._not_finite())
        elif self._plan.gpu and result.device == "cpu":
            reason = "its weights and its loss are on the CPU"
            self._fail(result.case, Failure("cpu-fallback", reason, self.spec.log))

    def _not_finite(self) -> Failure:
        return Failure("numerics", "the loss is not finite", self.spec.log)

    def _fail(self, case: Case, failure: Failure) -> None:
        self._results[case] = replace(self._results[case], failure=failure)
