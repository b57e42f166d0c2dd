"""The checks of one case, which a workload and a script are both taken through."""

from __future__ import annotations

import math
from dataclasses import replace

from envmatrix.host.sampling import GpuSampler
from envmatrix.model.inspection import NO_KERNELS, InspectionPlan, Observation
from envmatrix.model.measurement import Case
from envmatrix.rounds import protocol
from envmatrix.rounds.progress import ProgressCallback
from envmatrix.rounds.protocol import Reply, WorkerRequest
from envmatrix.rounds.worker import WorkerFailure

# For following the loss, unless the user names the steps.
_USUAL_STEPS = 100
_USUAL_SECONDS = 10.0


class CaseInspector:
    """An inspector takes cases through the checks. One that fails costs only that check.

    A subclass says whom the requests go to.
    """

    def __init__(
        self, plan: InspectionPlan, sampler: GpuSampler, on_progress: ProgressCallback
    ) -> None:
        self._plan = plan
        self._sampler = sampler
        self._on_progress = on_progress
        self._cases = plan.worker.cases
        self._path = plan.workload.path if plan.workload else None

    def _ask(self, request: WorkerRequest[Reply]) -> Reply:
        raise NotImplementedError

    def _observe(self, case: Case) -> Observation:
        self._on_progress(f"inspecting {case.workload} in {case.precision}", 0)
        seen = self._take_first_step(case, batch_size=self._plan.batch_size)
        return seen if seen.failure else self._with_checks(seen)

    def _with_checks(self, seen: Observation) -> Observation:
        case = seen.case
        gaps: dict[str, str] = {}
        if not self._plan.only_profile:
            seen = self._with_losses(seen, gaps)
            if case == self._cases[-1]:
                with self._sampler.sampling(workers=1):
                    seen = replace(seen, feeding=self._check(protocol.TimeFeeding(case), gaps))
            if self._plan.gpu:
                seen = replace(seen, placement=self._check(protocol.PlaceOps(case), gaps))
        return replace(seen, gaps=gaps)

    def _with_profile(self, seen: Observation) -> Observation:
        """This is the last check, since a CUPTI that does not fit can crash the worker."""
        if seen.failure:
            return seen
        gaps = dict(seen.gaps)
        profile = self._check(protocol.TakeProfile(seen.case), gaps)
        if self._plan.gpu and profile and not profile.kernels:
            gaps[protocol.TakeProfile.method] = NO_KERNELS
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
            policy_dtype=reply.policy_dtype,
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

    def _check(self, request: WorkerRequest[Reply], gaps: dict[str, str]) -> Reply | None:
        """The reply, or else None, with the reason added to `gaps`."""
        try:
            return self._ask(request)
        except WorkerFailure as error:
            is_expected = error.exception == protocol.UNSUPPORTED
            gaps[request.method] = error.detail if is_expected else error.failure.reason
            return None
