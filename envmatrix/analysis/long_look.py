"""Which stacks to follow over the whole run, and for how many rounds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from envmatrix.analysis import contrast
from envmatrix.analysis.decide import FEWEST_ROUNDS, standing
from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.readings import WHOLE_RUN
from envmatrix.model.measurement import CONTROL, Case, RoundRequest, has_control
from envmatrix.model.results import Upgrade, Verdict

_MOST_ROUNDS = 8
_CONTROL_ROUNDS = 2


def requests(
    evidence: Evidence, criteria: Criteria, path: Sequence[int], verdict: Verdict
) -> Iterator[RoundRequest]:
    """The long looks that a verdict so far still lacks.

    Once a workload is judged by its whole run, every round of it is long, and the search asks.
    """
    for workload in criteria.followed:
        case = Case(workload, criteria.precision)
        if evidence.reading(workload) in WHOLE_RUN:
            yield from _for_controls(evidence, criteria, case, verdict)
            continue
        for pair in pairs(evidence, criteria, case, path, verdict):
            rounds = min(len(evidence.by("whole-run").sightings(stack, case)) for stack in pair)
            if rounds < _MOST_ROUNDS and not agrees(evidence, criteria, case, *pair):
                # If it is to be a finding, that needs its control.
                is_suspect = _looks_different(evidence, case, *pair)
                yield RoundRequest(
                    pair,
                    workload,
                    alone=criteria.alone,
                    precisions=() if is_suspect else (case.precision,),
                    is_long=True,
                )


def ends(evidence: Evidence, case: Case, path: Sequence[int]) -> tuple[int, int] | None:
    """The first and the last stack in which the case may run."""
    short = evidence.by("time")
    running = [s for s in path if standing(short, s, case).state in ("works", "unseen")]
    return (running[0], running[-1]) if len(running) > 1 else None


def pairs(
    evidence: Evidence, criteria: Criteria, case: Case, path: Sequence[int], verdict: Verdict
) -> list[tuple[int, int]]:
    """The two ends, and each large change between them that the ends do not show."""
    outermost = ends(evidence, case, path)
    if not outermost:
        return []
    overall = evidence.contrast(case, *outermost, alone=criteria.alone)
    shown = criteria.sign * overall.mean if overall else 0

    def is_hidden(upgrade: Upgrade) -> bool:
        change = criteria.sign * math.log(upgrade.ratio.value) if upgrade.ratio else 0
        return change >= math.log1p(criteria.threshold) and shown < change / 2

    upgrades = [*verdict.upgrades, *(finding.upgrade for finding in verdict.findings)]
    hidden = [(u.before, u.after) for u in upgrades if u.case == case and is_hidden(u)]
    return list(dict.fromkeys([outermost, *hidden]))


def agrees(evidence: Evidence, criteria: Criteria, case: Case, before: int, after: int) -> bool:
    """Whether the long look is known to add nothing to what the bursts say of an upgrade."""
    failed_before = evidence.late_failures(before, case)
    if any(failed_before):  # then there is no whole run to hold the other one to
        return sum(failed_before) > 1
    if any(evidence.late_failures(after, case)):
        return False
    excess = contrast.sample(evidence.excess("whole-run", case, before, after))
    if not excess:  # more rounds would give no more steps
        return len(failed_before) >= FEWEST_ROUNDS
    views = (evidence.by("time"), evidence.by("whole-run"))
    if all(_is_over_threshold(view, criteria, case, before, after) for view in views):
        return True
    if _looks_different(evidence, case, before, after):
        return False
    return abs(excess.mean) + excess.margin() < math.log1p(criteria.threshold)


def _is_over_threshold(
    evidence: Evidence, criteria: Criteria, case: Case, before: int, after: int
) -> bool:
    change = evidence.contrast(case, before, after, alone=criteria.alone)
    if not change:
        return False
    return criteria.sign * change.mean - change.margin() > math.log1p(criteria.threshold)


def _looks_different(evidence: Evidence, case: Case, before: int, after: int) -> bool:
    tolerance = evidence.gauge.tolerance
    clipped = contrast.sample(evidence.excess("whole-run", case, before, after))
    if clipped and abs(clipped.mean) > tolerance:
        return True
    # Stalls that come at random steps are clipped, but every round has some.
    unclipped = evidence.excess("whole-run-unclipped", case, before, after)
    return bool(unclipped) and (min(unclipped) > tolerance or max(unclipped) < -tolerance)


def _for_controls(
    evidence: Evidence, criteria: Criteria, case: Case, verdict: Verdict
) -> Iterator[RoundRequest]:
    if not has_control(case.precision):
        return
    control = Case(case.workload, CONTROL)
    for finding in verdict.findings:
        upgrade = finding.upgrade
        pair = (upgrade.before, upgrade.after)
        rounds = min(len(evidence.sightings(stack, control)) for stack in pair)
        if upgrade.case == case and rounds < _CONTROL_ROUNDS:
            yield RoundRequest(pair, case.workload, alone=criteria.alone, is_long=True)
