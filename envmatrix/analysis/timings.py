"""The benchmark table: step times and speed-ups."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from envmatrix.analysis.decide import standing
from envmatrix.analysis.evidence import Evidence
from envmatrix.model.measurement import CONTROL, Case, Measurement, RoundRequest, has_control
from envmatrix.model.results import Timing


def cases_of(workload: str, precision: str) -> list[Case]:
    """The control first, so that nothing that the other precision sets can reach it."""
    return [Case(workload, name) for name in [CONTROL] * has_control(precision) + [precision]]


def rounds_wanted(
    evidence: Evidence, stacks: Iterable[int], workloads: Sequence[str], precision: str, rounds: int
) -> list[RoundRequest]:
    def needs_more(stack: int, case: Case) -> bool:
        is_settled = standing(evidence, stack, case).state in ("untried", "broken")
        return not is_settled and len(evidence.sightings(stack, case)) < rounds

    return [
        RoundRequest((stack,), workload)
        for stack in stacks
        for workload in workloads
        if any(needs_more(stack, case) for case in cases_of(workload, precision))
    ]


def _driver(seen: Measurement) -> str | None:
    return seen.driver or (seen.runtime.driver if seen.runtime else None)


def timings(
    evidence: Evidence, stacks: Iterable[int], workloads: Sequence[str], precision: str
) -> list[Timing]:
    found = []
    for stack in stacks:
        for case in (case for workload in workloads for case in cases_of(workload, precision)):
            seen = [sighting.measurement for sighting in evidence.sightings(stack, case)]
            if not seen:
                continue
            time = evidence.time(stack, case)
            gain = evidence.quotient(stack, Case(case.workload, CONTROL), case)
            found.append(
                Timing(
                    stack=stack,
                    case=case,
                    latest=next((m for m in reversed(seen) if not m.failure), seen[-1]),
                    amount=time.estimate if time else None,
                    speedup=gain.estimate if gain and has_control(case.precision) else None,
                    rounds=time.rounds if time else 0,
                    failure=next((m.failure for m in reversed(seen) if m.failure), None),
                    nodes=tuple(sorted({m.node for m in seen if m.node})),
                    drivers=tuple(sorted(filter(None, set(map(_driver, seen))))),
                )
            )
    return found
