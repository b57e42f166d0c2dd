"""Whether a remedy for a regression really works."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from envmatrix.analysis import failures, numerics
from envmatrix.analysis.decide import FEWEST_ROUNDS, MOST_LAUNCHES, decide, rounds_spent, standing
from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.symptom import RoundSource
from envmatrix.model.measurement import Case, Failure, RoundRequest
from envmatrix.model.results import Estimate, Launches, Upgrade

_MOST_ROUNDS = 6
_MOSTLY_FAILING = Launches(failed=7, total=10)  # what a remedy for a slowdown must not be


@dataclass(frozen=True, kw_only=True)
class TrialResult:
    """A trial's result is what the rounds so far say of one remedy."""

    works: bool
    is_settled: bool  # more rounds would not change it
    ratio: Estimate | None = None
    failure: Failure | None = None


def try_out(
    source: RoundSource, criteria: Criteria, upgrade: Upgrade, trials: Sequence[tuple[int, str]]
) -> None:
    """Measure each stack, at its precision, against the last good one until that is settled.

    The control runs too: a loss is judged by it, and a remedy's pin takes its evidence from it.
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
            requests.append(RoundRequest(stacks, case.workload, alone=alone, precisions=precisions))
        if not requests:
            return
        source.ask(*requests)


def outcome(
    evidence: Evidence, criteria: Criteria, upgrade: Upgrade, stack: int, precision: str
) -> TrialResult:
    """A remedy works if it runs as the last good stack does, and is within the threshold of it."""
    case = Case(upgrade.case.workload, precision)
    alone = criteria.alone or criteria.confirm_alone
    found = standing(evidence, stack, case)
    if found.failure:
        return TrialResult(works=False, is_settled=found.state != "suspect", failure=found.failure)
    if unproven := _unless_reliable(evidence, criteria, upgrade, stack, case):
        return unproven
    if case == upgrade.case:
        ratio = evidence.contrast(case, upgrade.before, stack, alone=alone)
    else:
        ratio = evidence.across((upgrade.before, upgrade.case), (stack, case))
    spent = rounds_spent(evidence, case, upgrade.before, stack, alone=alone)
    is_last = max(spent, ratio.rounds if ratio else 0) >= _MOST_ROUNDS
    if ratio is None or ratio.rounds < FEWEST_ROUNDS:
        return TrialResult(works=False, is_settled=is_last)
    estimate = ratio.estimate
    if strayed := numerics.strays(evidence, case, upgrade.before, stack):
        return TrialResult(works=False, is_settled=True, ratio=estimate, failure=strayed)
    works = decide(ratio, criteria.threshold, comparisons=1) == "cleared"
    is_too_slow = estimate.interval is not None and estimate.interval[0] > 1 + criteria.threshold
    return TrialResult(works=works, is_settled=works or is_last or is_too_slow, ratio=estimate)


def _unless_reliable(
    evidence: Evidence, criteria: Criteria, upgrade: Upgrade, stack: int, case: Case
) -> TrialResult | None:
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
        return TrialResult(works=False, is_settled=True, failure=failure)
    if fails is None:
        is_last = len(evidence.sightings(stack, case)) >= MOST_LAUNCHES
        return TrialResult(works=False, is_settled=is_last)
    return None
