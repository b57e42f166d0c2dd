"""The benchmark table: step times and speed-ups."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from envmatrix.analysis import contrast, readings
from envmatrix.analysis.decide import standing
from envmatrix.analysis.evidence import Evidence
from envmatrix.model.device import OpPlacement
from envmatrix.model.measurement import CONTROL, Case, Measurement, RoundRequest, has_control
from envmatrix.model.results import Estimate, Launches, Timing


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
        if evidence.by(evidence.gauge.metric).sightings(stack, case)
    ]


def placement_of(evidence: Evidence, stack: int, case: Case) -> OpPlacement | None:
    """Where a case's ops ran in a stack. One round has looked, if any has."""
    sightings = evidence.by(evidence.gauge.metric).sightings(stack, case)
    return next(filter(None, (seen.measurement.placement for seen in sightings)), None)


def with_mean_steps(evidence: Evidence, typical: Sequence[Timing]) -> list[Timing]:
    """The same timings, with the mean step of the long look where the typical one would mislead.

    That is so for all the stacks of a case or for none, so that its column stays comparable.
    """
    whole_run = evidence.by("whole-run")
    shown = {(timing.stack, timing.case): timing for timing in typical}
    for case in dict.fromkeys(timing.case for timing in typical):
        own = [timing for timing in typical if timing.case == case and timing.amount]
        if evidence.reading(case.workload) == "time" and _mean_differs(evidence, own):
            for timing in own:
                mean = _timing(whole_run, timing.stack, case)
                shown[timing.stack, case] = replace(
                    timing, amount=mean.amount, speedup=mean.speedup or timing.speedup
                )
    return list(shown.values())


def _mean_differs(evidence: Evidence, timings: Sequence[Timing]) -> bool:
    excesses = [evidence.own_excess(timing.stack, timing.case) for timing in timings]
    tolerance = evidence.gauge.tolerance
    return all(excesses) and any(min(e) > tolerance or max(e) < -tolerance for e in excesses)


def _timing(evidence: Evidence, stack: int, case: Case) -> Timing:
    launches = evidence.by(evidence.gauge.metric)
    if not evidence.sightings(stack, case):  # it was never followed
        evidence = launches
    measurements = [sighting.measurement for sighting in evidence.sightings(stack, case)]
    sound = [measurement for measurement in measurements if not measurement.failure]
    failures = [measurement.failure for measurement in measurements if measurement.failure]
    reading = evidence.reading(case.workload)
    speedup = None
    if reading in ("leak", "score"):
        amount = _plain_mean([readings.signed_amount(reading, one) for one in sound])
    else:
        level = evidence.time(stack, case)
        amount = level.estimate if level else None
        if has_control(case.precision) and amount:
            control = Case(case.workload, CONTROL)
            speedup = evidence.quotient(stack, control, case)
            speedup = speedup or launches.quotient(stack, control, case)
    placement = placement_of(evidence, stack, case)
    return Timing(
        stack=stack,
        case=case,
        latest=(sound or measurements)[-1],
        amount=amount,
        speedup=speedup.estimate if speedup else None,
        rounds=amount.rounds if amount else 0,
        steps=max((one.steps for one in measurements if one.steps), default=None),
        failure=failures[-1] if failures else None,
        launches=Launches.of(measurements),
        nodes=_distinct(measurement.node for measurement in measurements),
        drivers=_distinct(map(_driver, measurements)),
        host_ops=placement.host_ops if placement else None,
    )


def _plain_mean(amounts: Sequence[float | None]) -> Estimate | None:
    found = contrast.sample([amount for amount in amounts if amount is not None])
    if not found:
        return None
    interval = (found.mean - found.margin(), found.mean + found.margin())
    return Estimate(found.mean, interval if found.freedom else None, found.rounds)


def _driver(measurement: Measurement) -> str | None:
    if measurement.driver:
        return measurement.driver
    return measurement.runtime.driver if measurement.runtime else None


def _distinct(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted({name for name in names if name}))
