"""Telling, for stacks other than the two of a finding, between which of them the change lies."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Protocol

from envmatrix.analysis import failures, numerics
from envmatrix.analysis.contrast import Contrast
from envmatrix.analysis.decide import FEWEST_ROUNDS, MOST_LAUNCHES, fineness, rounds_spent, standing
from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.judge import Criteria, Judge
from envmatrix.model.measurement import RoundRequest
from envmatrix.model.results import Finding, Upgrade

_MOST_ROUNDS = 8
_MOST_SKIPS = 6
_CONFIRMING_ODDS = 50_000  # a stack that was lucky would put the blame on the next component
# Shares of the whole change: a part under the first is dropped once it is surely under the second.
_SMALLEST_SHARE = 0.2
_RULED_OUT = 0.4


class OutOfBudget(Exception):
    """The time for measuring is spent."""


class RoundSource(Protocol):
    """A round source measures on request: a real session, or a simulated one."""

    evidence: Evidence

    def ask(self, *requests: RoundRequest) -> None:
        """Add one round to the evidence, or raise OutOfBudget."""


class Symptom:
    """A symptom is the change that a finding showed, and tests other stacks for it.

    It measures only what the evidence does not tell yet, so a resumed run repeats nothing.
    """

    def __init__(
        self,
        source: RoundSource,
        criteria: Criteria,
        upgrade: Upgrade,
        *,
        with_control: bool = False,
    ) -> None:
        self.is_unsure = False  # a share stayed undecided, and was counted as none
        self._source = source
        self._criteria = criteria
        self._upgrade = upgrade
        self._case = upgrade.case
        self._whole_change = abs(math.log(upgrade.ratio.value)) if upgrade.ratio else 0.0
        self._is_fix = upgrade.kind == "fixed"
        self._good = upgrade.after if self._is_fix else upgrade.before
        self._bad = upgrade.before if self._is_fix else upgrade.after
        # A wrong loss fails no launch, and it is judged by the control.
        self._is_wrong_loss = not (upgrade.ratio or upgrade.launches)
        self._precisions = () if with_control or self._is_wrong_loss else (self._case.precision,)

    def runs(self, stack: int) -> bool:
        """Whether a stack either works or fails in the way of the finding."""
        self._settle([stack], alone=self._criteria.alone)
        failure = standing(self._source.evidence, stack, self._case).failure
        if not failure or not self._upgrade.launches:
            return not failure
        sought = (
            s.measurement.failure for s in self._source.evidence.sightings(self._bad, self._case)
        )
        return failure.signature in {each.signature for each in sought if each}

    def shares(self, stacks: Sequence[int], *, confirming: bool = False) -> list[float] | None:
        """The share of the change between each stack and the next, or None if one does not run."""
        alone = self._criteria.alone or (confirming and self._criteria.confirm_alone)
        self._settle(stacks, alone=alone)
        if not all(map(self.runs, stacks)):
            return None
        if not self._upgrade.ratio:
            odds = _CONFIRMING_ODDS if confirming else failures.SURE_ODDS
            has_changed = [self._fails(stack, odds) != self._is_fix for stack in stacks]
            return [1.0 if now and not was else 0.0 for was, now in pairwise(has_changed)]
        distinct = list(dict.fromkeys(stacks))
        if len(distinct) == len(stacks):
            return self._measured_shares(stacks, alone=alone)
        # A swap that changed no file or variable gives the same stack again, and has no share.
        shares = self.shares(distinct, confirming=confirming) if len(distinct) > 1 else None
        remaining = iter(shares or ())
        return [0.0 if a == b else next(remaining, 0.0) for a, b in pairwise(stacks)]

    def _measured_shares(self, stacks: Sequence[int], *, alone: bool) -> list[float]:
        evidence = self._source.evidence
        pairs = list(pairwise(stacks))
        while True:
            ratios = [evidence.contrast(self._case, *pair, alone=alone) for pair in pairs]
            rounds = min(rounds_spent(evidence, self._case, *pair, alone=alone) for pair in pairs)
            is_last = rounds >= _MOST_ROUNDS * fineness(self._criteria.threshold)
            shares = [self._share(ratio, is_last=is_last) for ratio in ratios]
            if None in shares and not is_last:
                self._ask(stacks, alone=alone)
                continue
            if None in shares:
                self.is_unsure = True
            return [share or 0.0 for share in shares]

    def _share(self, ratio: Contrast | None, *, is_last: bool) -> float | None:
        """0 for no part of the change, or None while it is undecided."""
        if ratio is None or ratio.rounds < FEWEST_ROUNDS:
            return None
        whole = self._whole_change
        mean = ratio.mean * self._criteria.sign
        floor = min(_SMALLEST_SHARE * whole, 0.6 * math.log1p(self._criteria.threshold))
        # Many hybrids are looked at many times, so a part must clear more than its 95% interval.
        if mean >= floor and mean - ratio.margin(0.025 if is_last else 0.01) > floor / 2:
            return mean / whole
        is_empty = mean < floor and mean + ratio.margin() < _RULED_OUT * whole
        return 0.0 if is_empty else None

    def _fails(self, stack: int, odds: float) -> bool:
        evidence = self._source.evidence
        if not self._is_wrong_loss:
            return self._fails_as_often(stack, odds)
        while len(evidence.sightings(stack, self._case)) < FEWEST_ROUNDS:
            self._ask([stack], alone=self._criteria.alone)
        return numerics.strays(evidence, self._case, self._good, stack) is not None

    def _fails_as_often(self, stack: int, odds: float) -> bool:
        """Launch a stack until it is clear which end of the upgrade it fails like."""
        if stack in (self._good, self._bad):
            return stack == self._bad
        evidence = self._source.evidence
        confirm_alone = self._criteria.confirm_alone
        while True:
            fails = failures.has_failure(
                evidence, self._upgrade, stack, self._case, confirm_alone=confirm_alone, odds=odds
            )
            if fails is not None:
                return fails
            if len(evidence.sightings(stack, self._case)) >= MOST_LAUNCHES:
                self.is_unsure = True
                return False
            self._ask([stack], alone=self._criteria.alone or confirm_alone)

    def _settle(self, stacks: Sequence[int], *, alone: bool) -> None:
        """Measure until each stack is known to work or to fail."""
        # A time needs its neighbours in the same round, and a failure does not.
        while unseen := self._in_state(stacks, "unseen"):
            is_timed = self._upgrade.ratio and not self._in_state(stacks, "untried")
            self._ask(stacks if is_timed else unseen, alone=alone)
        while suspects := self._in_state(stacks, "suspect"):
            self._ask(suspects, alone=alone or self._criteria.confirm_alone)

    def _in_state(self, stacks: Sequence[int], state: str) -> list[int]:
        evidence = self._source.evidence
        confirm_alone = self._criteria.confirm_alone
        return [
            stack
            for stack in stacks
            if standing(evidence, stack, self._case, confirm_alone=confirm_alone).state == state
        ]

    def _ask(self, stacks: Sequence[int], *, alone: bool) -> None:
        workload = self._case.workload
        request = RoundRequest(tuple(stacks), workload, alone=alone, precisions=self._precisions)
        self._source.ask(request)


def narrowest_span(
    symptom: Symptom, length: int, stack_at: Callable[[int], int]
) -> tuple[int, int]:
    """The narrowest span of a chain of stacks that holds the whole change, as two positions."""
    low = 0
    high = length - 1
    skipped: set[int] = set()
    while len(skipped) < _MOST_SKIPS:
        inside = set(range(low + 1, high)) - skipped
        if not inside:
            break
        middle = min(inside, key=lambda position: (abs(2 * position - low - high), position))
        shares = symptom.shares([stack_at(position) for position in (low, middle, high)])
        if shares is None:
            skipped.add(middle)
        elif bool(shares[0]) == bool(shares[1]):
            break  # it is spread over both halves
        elif shares[0]:
            high = middle
        else:
            low = middle
    return low, high


def restated(
    finding: Finding, before: int, after: int, evidence: Evidence, criteria: Criteria
) -> Finding:
    """The same finding with the figures of two other stacks, between which its change lies."""
    upgrade = finding.upgrade
    judge = Judge(evidence, replace(criteria, confirm_alone=False), 1)
    ratio = judge.compare(upgrade.case, before, after).upgrade.ratio if upgrade.ratio else None
    upgrade = replace(upgrade, before=before, after=after, ratio=ratio)
    if upgrade.launches:
        was, now = (
            failures.launches(evidence, stack, upgrade.case, confirm_alone=criteria.confirm_alone)
            for stack in (before, after)
        )
        upgrade = replace(upgrade, launches=(was, now))
    return judge.with_control(replace(finding, upgrade=upgrade))
