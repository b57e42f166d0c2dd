"""Whether a remedy for a regression really works."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from envmatrix.analysis import numerics
from envmatrix.analysis.decide import decide, standing
from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.symptom import RoundSource
from envmatrix.model.measurement import Case, Failure, RoundRequest
from envmatrix.model.results import Estimate, Upgrade

_MOST_ROUNDS = 6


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
    """A remedy works if it is as good as the last good stack, within the threshold."""
    case = Case(upgrade.case.workload, precision)
    alone = criteria.alone or criteria.confirm_alone
    found = standing(evidence, stack, case)
    if found.failure:
        return TrialResult(works=False, is_settled=found.state != "suspect", failure=found.failure)
    if case == upgrade.case:
        ratio = evidence.contrast(case, upgrade.before, stack, alone=alone)
    else:
        ratio = evidence.across((upgrade.before, upgrade.case), (stack, case))
    is_last = evidence.shared_rounds(case, upgrade.before, stack, alone=alone) >= _MOST_ROUNDS
    if ratio is None or ratio.rounds < 2:
        return TrialResult(works=False, is_settled=is_last)
    estimate = ratio.estimate
    if not upgrade.ratio:  # it failed, and now it runs
        strayed = numerics.strays(evidence, case, upgrade.before, stack)
        return TrialResult(works=not strayed, is_settled=True, ratio=estimate, failure=strayed)
    works = decide(ratio, criteria.threshold, comparisons=1) == "cleared"
    is_too_slow = estimate.interval is not None and estimate.interval[0] > 1 + criteria.threshold
    return TrialResult(works=works, is_settled=works or is_last or is_too_slow, ratio=estimate)
