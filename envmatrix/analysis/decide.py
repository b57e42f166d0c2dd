"""The rule that turns a comparison into a finding, an all-clear or another round."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from envmatrix.analysis.contrast import Contrast
from envmatrix.analysis.evidence import USUAL_THRESHOLD, Evidence
from envmatrix.model.measurement import Case, Failure

FALSE_FINDINGS = 0.01
"""The chance of any false finding in a whole run, over all its comparisons and all looks."""

FEWEST_ROUNDS = 2
MOST_ROUNDS = 20
MOST_LAUNCHES = 40  # of one stack, to learn how often it fails

_BAD_LUCK = 0.002  # the chance of taking a flaky stack for one that never runs
_FAILED_ROUNDS = 3  # so many rounds that a failure spoiled count as one

_PATIENCE = 6  # rounds after which a change that is just under the threshold is let go
_GRACE = 0.05
_FINEST_THRESHOLD = 0.05  # a finer one gets no more rounds than this

Decision = Literal["found", "cleared", "open"]


def decide(change: Contrast | None, threshold: float, comparisons: int) -> Decision:
    """Whether a change, with the sought direction positive, is over a threshold such as 0.2."""
    if change is None or change.rounds < FEWEST_ROUNDS:
        return "open"
    threshold = change.threshold or threshold
    limit = math.log1p(threshold)
    margin = change.margin()
    if change.mean >= limit:
        # Over all looks from the second round on, these shares add up to one.
        tail = FALSE_FINDINGS / comparisons / (change.rounds * (change.rounds - 1))
        is_real = change.mean > change.margin(tail)
        # A real but small change must not be talked up by one lucky round.
        return "found" if is_real and change.mean - margin > limit / 2 else "open"
    grace = _GRACE / fineness(threshold) if change.rounds >= _PATIENCE else 0
    return "cleared" if change.mean + margin < math.log1p(threshold + grace) else "open"


def fineness(threshold: float) -> float:
    """How many times finer than the usual one a threshold is. Limits on rounds grow by as much."""
    return max(USUAL_THRESHOLD / max(threshold, _FINEST_THRESHOLD), 1)


def rounds_spent(evidence: Evidence, case: Case, first: int, second: int, *, alone: bool) -> int:
    """The rounds that count towards a limit. A flaky workload needs more for as many times."""
    timed = evidence.contrast(case, first, second, alone=alone)
    tried = evidence.shared_rounds(case, first, second, alone=alone)
    return max(timed.rounds if timed else 0, tried // _FAILED_ROUNDS)


@dataclass(frozen=True)
class Standing:
    """A standing says whether a case runs in a stack.

    One failure is only a suspicion, and so are as many in a row as a flaky workload may have.
    """

    state: Literal["unseen", "untried", "works", "suspect", "broken"]
    failure: Failure | None = None


def standing(
    evidence: Evidence, stack: int, case: Case, *, confirm_alone: bool = False
) -> Standing:
    seen = evidence.sightings(stack, case)
    if not seen:
        return Standing("unseen")
    failures = [(s.alone, s.measurement.failure) for s in seen if s.measurement.failure]
    if len(failures) < len(seen):
        return Standing("works")
    failure = failures[-1][1]
    if failure.untried:
        return Standing("untried", failure)
    has_failed_alone = any(alone for alone, _ in failures)
    is_confirmed = len(failures) > 1 and (has_failed_alone or not confirm_alone)
    may_be_luck = _flakiness(evidence, case, failure) ** len(failures) > _BAD_LUCK
    if may_be_luck and len(failures) < MOST_LAUNCHES:
        return Standing("suspect", failure)
    return Standing("broken" if is_confirmed else "suspect", failure)


def is_flaky(evidence: Evidence, case: Case, failure: Failure) -> bool:
    """Whether any stack has both run the case and failed in this way."""
    return _flakiness(evidence, case, failure) > 0


def _flakiness(evidence: Evidence, case: Case, failure: Failure) -> float:
    """How often the stacks that do run have failed in this way."""
    outcomes: list[Failure | None] = []
    for stack in evidence.stacks(case):
        own = [sighting.measurement.failure for sighting in evidence.sightings(stack, case)]
        if None in own:
            outcomes += own
    signature = failure.signature
    alike = [outcome for outcome in outcomes if outcome and outcome.signature == signature]
    return len(alike) / len(outcomes) if alike else 0.0
