"""Comparing two stacks on the evidence so far."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

from envmatrix.analysis.contrast import Contrast
from envmatrix.analysis.decide import (
    FEWEST_ROUNDS,
    MOST_ROUNDS,
    Decision,
    Standing,
    decide,
    fineness,
    rounds_spent,
    standing,
)
from envmatrix.analysis.evidence import Evidence
from envmatrix.model.choices import Direction, Metric
from envmatrix.model.measurement import CONTROL, Case, RoundRequest, has_control
from envmatrix.model.results import Finding, Kind, Launches, Upgrade

# The kind of a finding when a metric gets worse, and when it gets better. They are released names.
_KINDS: dict[Metric, tuple[Kind, Kind]] = {
    "time": ("slower", "faster"),
    "memory": ("memory", "fixed"),
    "startup": ("startup", "fixed"),
    "leak": ("leak", "fixed"),
    "score": ("score", "fixed"),
}


@dataclass(frozen=True)
class Criteria:
    """The criteria say what a search looks for, and what counts as proof."""

    workloads: tuple[str, ...]
    _: KW_ONLY
    precision: str = "fp16"
    find: Direction = "regression"
    threshold: float = 0.2
    metric: Metric = "time"
    followed: tuple[str, ...] = ()  # the workloads whose step time gets the long look
    others: int = 0  # further workloads of the run, which share its error rate
    alone: bool = False  # only one worker fits at a time
    confirm_alone: bool = False  # workers that share a GPU can slow each other

    @property
    def all_workloads(self) -> int:
        return len(self.workloads) + self.others

    def of_only(self, workloads: Sequence[str]) -> Criteria:
        """The criteria for other workloads of the same run, which need the same proof."""
        return replace(self, workloads=tuple(workloads), others=self.all_workloads - len(workloads))

    @property
    def kinds(self) -> tuple[Kind, Kind]:
        """What a change in the sought direction is called, and one in the other."""
        rise, fall = _KINDS[self.metric]
        return (rise, fall) if self.find == "regression" else (fall, rise)

    @property
    def sign(self) -> int:
        return 1 if self.find == "regression" else -1


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """A judgement is the decision on one upgrade so far, with the round that could change it."""

    upgrade: Upgrade
    decision: Decision
    change: Contrast | None = None  # positive in the sought direction
    request: RoundRequest | None = None  # None once more rounds would not help
    unconfirmed: bool = False  # found on a shared GPU, but cleared with the workers alone


class Judge:
    """A judge decides upgrades. All of a run's `comparisons` share one error rate."""

    def __init__(self, evidence: Evidence, criteria: Criteria, comparisons: int) -> None:
        self._evidence = evidence
        self._criteria = criteria
        self._comparisons = comparisons

    def standing(self, stack: int, case: Case) -> Standing:
        return standing(self._evidence, stack, case, confirm_alone=self._criteria.confirm_alone)

    def compare(self, case: Case, before: int, after: int) -> Judgement:
        together = self._judged(case, before, after, alone=False)
        # Memory may have run short midway, after some upgrades were decided with workers together.
        if self._criteria.alone and together.decision == "open":
            return self._judged(case, before, after, alone=True)
        if together.decision != "found" or not self._criteria.confirm_alone:
            return together
        alone = self._judged(case, before, after, alone=True)
        unproven = replace(together.upgrade, kind=None)
        if alone.change is None:
            return replace(alone, upgrade=unproven)
        if alone.decision == "cleared":
            return replace(alone, upgrade=unproven, unconfirmed=True)
        return alone

    def with_control(self, finding: Finding) -> Finding:
        """Add how fp32 fared over the same upgrade."""
        upgrade = finding.upgrade
        if upgrade.case.precision == CONTROL:
            return replace(finding, precision_specific=False)
        if not has_control(upgrade.case.precision):
            return replace(finding, precision_specific=None)
        case = Case(upgrade.case.workload, CONTROL)
        if not upgrade.ratio:
            return replace(finding, precision_specific=self._is_spared(case, upgrade))
        judged = self.compare(case, upgrade.before, upgrade.after)
        control = judged.upgrade.ratio
        if not control:
            return replace(finding, control=None, precision_specific=None)
        relative = (upgrade.ratio.value / control.value) ** self._criteria.sign
        is_specific = relative >= 1 + self.threshold(judged)
        return replace(finding, control=control, precision_specific=is_specific)

    def threshold(self, judged: Judgement) -> float:
        """The smallest change that counts. That of a score comes of its spread between seeds."""
        own = judged.change.threshold if judged.change else None
        return own or self._criteria.threshold

    def looks_harmless(self, change: Contrast | None) -> bool:
        """Whether a change has had its first rounds, and its estimate is under the threshold."""
        if not change or change.rounds < FEWEST_ROUNDS:
            return False
        return change.mean < math.log1p(change.threshold or self._criteria.threshold)

    def is_reversal(self, judged: Judgement) -> bool:
        """Whether the upgrade would be a finding in the other direction."""
        if not judged.change:
            return False
        return decide(-judged.change, self._criteria.threshold, self._comparisons) == "found"

    def _is_spared(self, control: Case, upgrade: Upgrade) -> bool:
        """Whether the control runs where the upgrade's case fails, with under half its failures."""
        failing = upgrade.before if upgrade.kind == "fixed" else upgrade.after
        own = Launches.of(s.measurement for s in self._evidence.sightings(failing, control))
        if not upgrade.launches:
            return own.passed > 0
        return own.passed > 0 and own.rate < max(seen.rate for seen in upgrade.launches) / 2

    def _judged(self, case: Case, before: int, after: int, *, alone: bool) -> Judgement:
        ratio = self._evidence.contrast(case, before, after, alone=alone)
        change = -ratio if ratio and self._criteria.find == "fix" else ratio
        decision = decide(change, self._criteria.threshold, self._comparisons)
        upgrade = Upgrade(
            case,
            before,
            after,
            kind=self._criteria.kinds[0] if decision == "found" else None,
            ratio=ratio.estimate if ratio else None,
        )
        request = None
        rounds = rounds_spent(self._evidence, case, before, after, alone=alone)
        if decision == "open" and rounds < MOST_ROUNDS * fineness(self._criteria.threshold):
            # fp32 runs in an upgrade's first rounds, and then only beside what may be a finding.
            precisions = (case.precision,) if self.looks_harmless(change) else ()
            request = RoundRequest(
                (before, after), case.workload, alone=alone, precisions=precisions
            )
        return Judgement(upgrade=upgrade, decision=decision, change=change, request=request)
