"""A loss that stays finite, but leaves the one that fp32 computes."""

from __future__ import annotations

from envmatrix.analysis.evidence import Evidence
from envmatrix.model.measurement import CONTROL, Case, Failure, has_control

_GAP = 0.25
_TIMES_THE_USUAL = 5


def strays(evidence: Evidence, case: Case, reference: int, stack: int) -> Failure | None:
    """A failure, if in every round the stack's gap is large and far beyond the reference's.

    Some gap is normal, as when loss scaling skips the first updates, so it is never judged alone.
    """
    if not has_control(case.precision):
        return None
    usual = _gaps(evidence, case, reference)
    gaps = _gaps(evidence, case, stack)
    if len(usual) < 2 or len(gaps) < 2 or min(gaps) < max(_GAP, _TIMES_THE_USUAL * max(usual)):
        return None
    return Failure("numerics", f"its first losses are {min(gaps):.0%} away from those of fp32")


def _gaps(evidence: Evidence, case: Case, stack: int) -> list[float]:
    """For each round, how far the first losses are from the control's, as a share of those."""
    controls = evidence.sightings(stack, Case(case.workload, CONTROL))
    exact = {sighting.round: sighting.measurement.losses for sighting in controls}
    gaps = []
    for sighting in evidence.sightings(stack, case):
        pairs = list(zip(exact.get(sighting.round, ()), sighting.measurement.losses, strict=False))
        if scale := sum(abs(control) for control, _ in pairs):
            gaps.append(sum(abs(loss - control) for control, loss in pairs) / scale)
    return gaps
