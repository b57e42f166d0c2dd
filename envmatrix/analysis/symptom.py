"""Telling, for stacks other than the two of a finding, between which of them the change lies."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Protocol

from envmatrix.analysis import numerics
from envmatrix.analysis.decide import FEWEST_ROUNDS, standing
from envmatrix.analysis.evidence import Contrast, Evidence
from envmatrix.analysis.judge import Criteria
from envmatrix.model.measurement import RoundRequest
from envmatrix.model.results import Upgrade

_MOST_ROUNDS = 8
_MOST_SKIPS = 6
# Shares of the whole change: a part under the first is dropped once it is surely under the second.
_SMALLEST_SHARE, _RULED_OUT = 0.2, 0.4


class OutOfBudget(Exception):
    pass


class RoundSource(Protocol):
    evidence: Evidence

    def ask(self, *requests: RoundRequest) -> None:
        """Add one round to the evidence, or raise OutOfBudget."""


class Symptom:
    """It measures only what the evidence does not tell yet, so a resumed run repeats nothing."""

    def __init__(
        self, lab: RoundSource, question: Criteria, upgrade: Upgrade, with_control: bool = False
    ) -> None:
        self.is_unsure = False  # a share stayed undecided, and was counted as none
        self._lab, self._question, self._upgrade = lab, question, upgrade
        self._total = abs(math.log(upgrade.ratio.value)) if upgrade.ratio else 0.0
        # A loss that strays is a failure of a stack that runs.
        sick, self._healthy = upgrade.after, upgrade.before
        if upgrade.kind == "fixed":
            sick, self._healthy = self._healthy, sick
        self._strays = (
            not upgrade.ratio and standing(lab.evidence, sick, upgrade.case).state == "works"
        )
        self._precisions = () if with_control or self._strays else (upgrade.case.precision,)

    def runs(self, stack: int) -> bool:
        """Whether a stack either works or fails in the way of the finding."""
        self._settle([stack], self._question.alone)
        failure, sought = (
            standing(self._lab.evidence, stack, self._upgrade.case).failure,
            self._upgrade.failure,
        )
        return not failure or bool(sought and failure.signature == sought.signature)

    def shares(self, stacks: Sequence[int], confirming: bool = False) -> list[float] | None:
        """The share of the change between each stack and the next, or None if one does not run."""
        alone = self._question.alone or (confirming and self._question.confirm_alone)
        self._settle(stacks, alone)
        if not all(map(self.runs, stacks)):
            return None
        if not self._upgrade.ratio:
            sick = [self._is_sick(stack) == (self._upgrade.kind != "fixed") for stack in stacks]
            return [float(now and not was) for was, now in pairwise(sick)]
        if len(set(stacks)) < len(stacks):  # a swap that changed no file or variable
            distinct = list(dict.fromkeys(stacks))
            found = iter((len(distinct) > 1 and self.shares(distinct, confirming)) or ())
            return [0.0 if a == b else next(found, 0.0) for a, b in pairwise(stacks)]
        evidence, case = self._lab.evidence, self._upgrade.case
        while True:
            changes = [evidence.contrast(case, a, b, alone) for a, b in pairwise(stacks)]
            met = min(evidence.meetings(case, a, b, alone) for a, b in pairwise(stacks))
            is_last = met >= _MOST_ROUNDS
            shares = [self._share(change, is_last) for change in changes]
            if is_last or None not in shares:
                self.is_unsure |= None in shares
                return [share or 0.0 for share in shares]
            self._ask(stacks, alone)

    def _share(self, ratio: Contrast | None, is_last: bool) -> float | None:
        """0 for no part of the change, or None while it is undecided."""
        if ratio is None or ratio.rounds < FEWEST_ROUNDS:
            return None
        mean = ratio.mean * self._question.sign
        floor = min(_SMALLEST_SHARE * self._total, 0.6 * math.log1p(self._question.threshold))
        # Many hybrids are looked at many times, so a part must clear more than its 95% interval.
        if mean >= floor and mean - ratio.margin(0.025 if is_last else 0.01) > floor / 2:
            return mean / self._total
        is_empty = mean < floor and mean + ratio.margin() < _RULED_OUT * self._total
        return 0.0 if is_empty else None

    def _is_sick(self, stack: int) -> bool:
        evidence, case = self._lab.evidence, self._upgrade.case
        if not self._strays:
            return standing(evidence, stack, case).failure is not None
        while len(evidence.sightings(stack, case)) < FEWEST_ROUNDS:
            self._ask([stack], self._question.alone)
        return numerics.strays(evidence, case, self._healthy, stack) is not None

    def _settle(self, stacks: Sequence[int], alone: bool) -> None:
        def those(state: str) -> list[int]:
            evidence, confirm = self._lab.evidence, self._question.confirm_alone
            return [
                s
                for s in stacks
                if standing(evidence, s, self._upgrade.case, confirm).state == state
            ]

        # A time needs its neighbours in the same round, and a failure does not.
        while unseen := those("unseen"):
            is_timed = self._upgrade.ratio and not those("untried")
            self._ask(stacks if is_timed else unseen, alone)
        while suspects := those("suspect"):
            self._ask(suspects, alone or self._question.confirm_alone)

    def _ask(self, stacks: Sequence[int], alone: bool) -> None:
        self._lab.ask(
            RoundRequest(tuple(stacks), self._upgrade.case.workload, alone, self._precisions)
        )


def narrowest_span(
    symptom: Symptom, length: int, stack_at: Callable[[int], int]
) -> tuple[int, int]:
    """The narrowest span of a chain of stacks that holds the whole change, as two positions."""
    low, high = 0, length - 1
    skipped: set[int] = set()
    while len(skipped) < _MOST_SKIPS and (inside := set(range(low + 1, high)) - skipped):
        middle = min(inside, key=lambda position: (abs(2 * position - low - high), position))
        shares = symptom.shares([stack_at(position) for position in (low, middle, high)])
        if shares is None:
            skipped.add(middle)
        elif bool(shares[0]) == bool(shares[1]):
            break  # it is spread over both halves
        else:
            low, high = (low, middle) if shares[0] else (middle, high)
    return low, high
