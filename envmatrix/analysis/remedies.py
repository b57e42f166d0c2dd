"""Whether a remedy for a regression really works."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from envmatrix.analysis import failures, numerics
from envmatrix.analysis.contrast import Contrast
from envmatrix.analysis.decide import (
    FEWEST_ROUNDS,
    MOST_LAUNCHES,
    decide,
    fineness,
    rounds_spent,
    standing,
)
from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.symptom import RoundSource
from envmatrix.model.measurement import Case, Failure, RoundRequest
from envmatrix.model.results import Estimate, Launches, Upgrade

_MOST_ROUNDS = 6
_MOST_HOPEFUL_ROUNDS = 15  # for a remedy whose estimate is under the threshold
_SLOWER = 0.2
_MOSTLY_FAILING = Launches(failed=7, total=10)  # what a remedy for a slowdown must not be


@dataclass(frozen=True, kw_only=True)
class RemedyOutcome:
    """An outcome is what the rounds so far say of one remedy."""

    works: bool
    is_settled: bool  # more rounds would not change it
    ratio: Estimate | None = None
    step_time: Estimate | None = None  # its ratio, where another metric was put right
    failure: Failure | None = None


def try_out(
    source: RoundSource, criteria: Criteria, upgrade: Upgrade, trials: Sequence[tuple[int, str]]
) -> None:
    """Measure each stack, at its precision, against the last good one until that is settled.

    The control runs too: a loss is judged by it, and a remedy's pin takes its evidence from it.
    A start-up is followed by some steps, to see that those are no slower.
    """
    case = upgrade.case
    alone = criteria.alone or criteria.confirm_alone
    while True:
        requests = []
        for stack, precision in trials:
            if outcome(source.evidence, criteria, upgrade, stack, precision).is_settled:
                continue
            stacks = (upgrade.before, stack)
            precisions = () if precision == case.precision else (case.precision, precision)
            requests.append(
                RoundRequest(
                    stacks,
                    case.workload,
                    alone=alone,
                    precisions=precisions,
                    is_long=criteria.metric == "startup",
                )
            )
        if not requests:
            return
        source.ask(*requests)


def outcome(
    evidence: Evidence, criteria: Criteria, upgrade: Upgrade, stack: int, precision: str
) -> RemedyOutcome:
    """A remedy works if it runs as the last good stack does, and is within the threshold of it.

    That holds for the run's metric, and for the step time too.
    """
    case = Case(upgrade.case.workload, precision)
    alone = criteria.alone or criteria.confirm_alone
    found = standing(evidence, stack, case)
    if found.failure:
        return RemedyOutcome(
            works=False, is_settled=found.state != "suspect", failure=found.failure
        )
    if unproven := _unless_reliable(evidence, criteria, upgrade, stack, case):
        return unproven
    ratio = _against_good(evidence, upgrade, stack, case, alone=alone)
    spent = rounds_spent(evidence, case, upgrade.before, stack, alone=alone)
    spent = max(spent, ratio.rounds if ratio else 0)
    is_last = spent >= _MOST_ROUNDS
    if ratio is None or ratio.rounds < FEWEST_ROUNDS:
        return RemedyOutcome(works=False, is_settled=is_last)
    if strayed := numerics.strays(evidence, case, upgrade.before, stack):
        return RemedyOutcome(works=False, is_settled=True, ratio=ratio.estimate, failure=strayed)
    # What the finding was about must be shown to be gone. Anything else must only not be seen.
    works = _is_within(ratio, criteria.threshold, by_estimate=is_last and not upgrade.ratio)
    if works is None and _is_within(ratio, criteria.threshold, by_estimate=True):
        is_last = spent >= _MOST_HOPEFUL_ROUNDS * fineness(criteria.threshold)
    step_time = None
    if works and criteria.metric != "time":
        step_time = _step_time(evidence, upgrade, stack, case, alone=alone)
    if step_time:
        # A score's threshold may be far finer than a time can be measured.
        threshold = max(criteria.threshold, _SLOWER) if ratio.threshold else criteria.threshold
        works = _is_within(step_time, threshold, by_estimate=is_last)
    return RemedyOutcome(
        works=bool(works),
        is_settled=is_last or works is not None,
        ratio=ratio.estimate,
        step_time=step_time.estimate if step_time else None,
    )


def _against_good(
    evidence: Evidence, upgrade: Upgrade, stack: int, case: Case, *, alone: bool
) -> Contrast | None:
    if case == upgrade.case:
        return evidence.contrast(case, upgrade.before, stack, alone=alone)
    return evidence.across((upgrade.before, upgrade.case), (stack, case))


def _step_time(
    evidence: Evidence, upgrade: Upgrade, stack: int, case: Case, *, alone: bool
) -> Contrast | None:
    """From the steps that were followed, or else from the bursts or a command's wall time."""
    followed = _against_good(evidence.by("whole-run"), upgrade, stack, case, alone=alone)
    return followed or _against_good(evidence.by("time"), upgrade, stack, case, alone=alone)


def _is_within(change: Contrast, threshold: float, *, by_estimate: bool) -> bool | None:
    """Whether a change is under the threshold. None while that is open, unless `by_estimate`."""
    limit = math.log1p(change.threshold or threshold)
    if decide(change, threshold, comparisons=1) == "cleared":
        return True
    if change.mean - change.margin() > limit:
        return False
    return change.mean < limit if by_estimate else None


def _unless_reliable(
    evidence: Evidence, criteria: Criteria, upgrade: Upgrade, stack: int, case: Case
) -> RemedyOutcome | None:
    """The result of a remedy that has run, but may have been lucky to. None once it was not."""
    confirm_alone = criteria.confirm_alone
    seen = failures.launches(evidence, stack, case, confirm_alone=confirm_alone)
    good = failures.launches(evidence, upgrade.before, upgrade.case, confirm_alone=confirm_alone)
    if upgrade.launches:
        fails = failures.has_failure(evidence, upgrade, stack, case, confirm_alone=confirm_alone)
    elif seen.failed and not good.failed:
        fails = failures.fails_like(seen, good=good, bad=_MOSTLY_FAILING)
    else:
        return None
    if fails:
        failure = failures.last_failure(evidence, stack, case)
        return RemedyOutcome(works=False, is_settled=True, failure=failure)
    if fails is None:
        is_last = len(evidence.sightings(stack, case)) >= MOST_LAUNCHES
        return RemedyOutcome(works=False, is_settled=is_last)
    return None
