"""An inspection of a script: a launch for each precision, held between the checks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from envmatrix.model.inspection import Inspection, Observation
from envmatrix.model.measurement import AS_IS, Case, Failure, RoundPlan
from envmatrix.rounds import protocol
from envmatrix.rounds.case_inspector import CaseInspector
from envmatrix.rounds.protocol import Reply, WorkerRequest
from envmatrix.rounds.script_driver import LoopSearch, ScriptDriver
from envmatrix.rounds.worker import WorkerFailure


class ScriptInspector(CaseInspector):
    """A script that has run out of steps is launched again for the next check."""

    _driver: ScriptDriver
    _crash: Failure | None = None  # of the script, in a step after its first

    def inspect_script(self) -> Inspection:
        """The control is only launched if there is something to hold against it."""
        *controls, case = self._cases
        seen = self._observe(case)
        if not (seen.failure or seen.mixed_precision):
            controls = []
        return Inspection(observations=(*map(self._observe, controls), seen))

    def _observe(self, case: Case) -> Observation:
        name = case.workload if case.precision == AS_IS else f"{case.workload} in {case.precision}"
        self._on_progress(f"inspecting {name}", 0)
        with self._driving(case):
            try:
                facts = self._driver.launch()
            except WorkerFailure as error:
                return Observation(case, failure=error.failure)
            seen = self._take_first_step(case, batch_size=None)
            seen = replace(seen, is_predicting=facts.is_predicting)
            if seen.failure or self._is_misnamed(seen):
                return seen
            seen = self._with_profile(self._with_checks(seen))
        return replace(seen, failure=self._crash)

    def _is_misnamed(self, seen: Observation) -> bool:
        """Whether a case that was not meant to be mixed is. The checks of it would go unused."""
        is_control = seen.case != self._cases[-1]
        is_plain = seen.case.precision == AS_IS or is_control
        return is_plain and bool(seen.mixed_precision) and not self._plan.only_profile

    @contextmanager
    def _driving(self, case: Case) -> Iterator[None]:
        plan = self._plan
        assert plan.workload
        spec = replace(plan.worker, cases=(case,))
        as_round = RoundPlan(
            workers=(spec,),
            workloads=(plan.workload,),
            gpu=plan.gpu,
            threads=plan.threads,
            alone=True,
            timeout=plan.timeout,
            folder=plan.folder,
            seed=0,
        )
        self._driver = ScriptDriver(
            spec, as_round, gpu_memory=None, search=LoopSearch(), is_inspected=True
        )
        self._crash = None
        with closing(self._driver):
            yield

    def _check(self, request: WorkerRequest[Reply], gaps: dict[str, str]) -> Reply | None:
        """The search for an overflow needs the weights as they are, and so this very launch."""
        is_repeatable = not isinstance(request, protocol.FollowLoss | protocol.FindOverflow)
        try:
            return self._ask(request)
        except WorkerFailure as error:
            if isinstance(request, protocol.FollowLoss):
                self._crash = error.failure
            if self._crash or not is_repeatable or error.exception == protocol.UNSUPPORTED:
                gaps[request.method] = _why(error)
                return None
        try:
            self._driver.launch()
            (case,) = self._driver.spec.cases
            self._ask(protocol.BeginInspection(case=case, path=None, batch_size=None))
            return self._driver.ask(request)
        except WorkerFailure as error:
            gaps[request.method] = _why(error)
            return None

    def _ask(self, request: WorkerRequest[Reply]) -> Reply:
        return self._driver.ask(request)


def _why(error: WorkerFailure) -> str:
    if error.exception == protocol.OUT_OF_STEPS:
        return "the script has too few steps"
    return error.failure.reason
