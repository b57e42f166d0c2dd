"""The benchmark table: step times and speed-ups."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from envmatrix.analysis.decide import standing
from envmatrix.analysis.evidence import Evidence
from envmatrix.model.measurement import CONTROL, Case, Measurement, RoundRequest, has_control
from envmatrix.model.results import Launches, Timing


def cases_of(workload: str, precision: str) -> list[Case]:
    """The control first, so that nothing that the other precision sets can reach it."""
    if has_control(precision):
        return [Case(workload, CONTROL), Case(workload, precision)]
    return [Case(workload, precision)]


def rounds_wanted(
    evidence: Evidence, stacks: Iterable[int], workloads: Sequence[str], precision: str, rounds: int
) -> list[RoundRequest]:
    """A request for each workload that has had too few rounds, and is not known to fail."""

    def needs_more(stack: int, case: Case) -> bool:
        is_settled = standing(evidence, stack, case).state in ("untried", "broken")
        return not is_settled and len(evidence.sightings(stack, case)) < rounds

    return [
        RoundRequest((stack,), workload)
        for stack in stacks
        for workload in workloads
        if any(needs_more(stack, case) for case in cases_of(workload, precision))
    ]


def timings(
    evidence: Evidence, stacks: Iterable[int], workloads: Sequence[str], precision: str
) -> list[Timing]:
    cases = [case for workload in workloads for case in cases_of(workload, precision)]
    return [
        _timing(evidence, stack, case)
        for stack in stacks
        for case in cases
        if evidence.sightings(stack, case)
    ]


def _timing(evidence: Evidence, stack: int, case: Case) -> Timing:
    measurements = [sighting.measurement for sighting in evidence.sightings(stack, case)]
    sound = [measurement for measurement in measurements if not measurement.failure]
    failures = [measurement.failure for measurement in measurements if measurement.failure]
    amount = evidence.time(stack, case)
    speedup = None
    if has_control(case.precision):
        speedup = evidence.quotient(stack, Case(case.workload, CONTROL), case)
    return Timing(
        stack=stack,
        case=case,
        latest=(sound or measurements)[-1],
        amount=amount.estimate if amount else None,
        speedup=speedup.estimate if speedup else None,
        rounds=amount.rounds if amount else 0,
        failure=failures[-1] if failures else None,
        launches=Launches.of(measurements),
        nodes=_distinct(measurement.node for measurement in measurements),
        drivers=_distinct(map(_driver, measurements)),
    )


def _driver(measurement: Measurement) -> str | None:
    if measurement.driver:
        return measurement.driver
    return measurement.runtime.driver if measurement.runtime else None


def _distinct(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted({name for name in names if name}))
