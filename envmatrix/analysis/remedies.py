"""Whether a way out of a regression really works."""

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


@dataclass(frozen=True)
class TrialResult:
    works: bool
    is_settled: bool
    ratio: Estimate | None = None
    failure: Failure | None = None


def try_out(
    lab: RoundSource, question: Criteria, upgrade: Upgrade, trials: Sequence[tuple[int, str]]
) -> None:
    """Measure each stack, at its precision, against the last good one until that is settled.

    The control runs too: a loss is judged by it, and a remedy's pin takes its evidence from it.
    """
    workload, alone = upgrade.case.workload, question.alone or question.confirm_alone
    while open_trials := [
        t for t in trials if not outcome(lab.evidence, question, upgrade, *t).is_settled
    ]:
        requests = []
        for stack, precision in open_trials:
            both = (
                () if precision == upgrade.case.precision else (upgrade.case.precision, precision)
            )
            requests.append(RoundRequest((upgrade.before, stack), workload, alone, both))
        lab.ask(*requests)


def outcome(
    evidence: Evidence, question: Criteria, upgrade: Upgrade, stack: int, precision: str
) -> TrialResult:
    """A remedy works if it is as good as the last good stack, within the threshold."""
    case, alone = Case(upgrade.case.workload, precision), question.alone or question.confirm_alone
    state = standing(evidence, stack, case)
    if state.failure:
        return TrialResult(False, state.state != "suspect", failure=state.failure)
    if case == upgrade.case:
        ratio = evidence.contrast(case, upgrade.before, stack, alone)
    else:
        ratio = evidence.across((upgrade.before, upgrade.case), (stack, case))
    is_last = evidence.meetings(case, upgrade.before, stack, alone) >= _MOST_ROUNDS
    if ratio is None or ratio.rounds < 2:
        return TrialResult(False, is_last)
    if not upgrade.ratio:  # it failed, and now it runs
        strayed = numerics.strays(evidence, case, upgrade.before, stack)
        return TrialResult(not strayed, True, ratio.estimate, strayed)
    works = decide(ratio, question.threshold, comparisons=1) == "cleared"
    low, _ = ratio.estimate.interval or (0, 0)
    return TrialResult(works, works or is_last or low > 1 + question.threshold, ratio.estimate)
