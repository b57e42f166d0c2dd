"""Comparing two stacks on the evidence so far."""

from __future__ import annotations

from dataclasses import dataclass, replace

from envmatrix.analysis.decide import MOST_ROUNDS, Decision, Standing, decide, standing
from envmatrix.analysis.evidence import Contrast, Evidence
from envmatrix.model.measurement import CONTROL, Case, Metric, RoundRequest, has_control
from envmatrix.model.results import Direction, Finding, Kind, Upgrade


@dataclass(frozen=True)
class Criteria:
    workloads: tuple[str, ...]
    precision: str = "fp16"
    find: Direction = "regression"
    threshold: float = 0.2
    metric: Metric = "time"
    alone: bool = False  # only one worker fits at a time
    confirm_alone: bool = False  # workers that share a GPU can slow each other

    @property
    def kinds(self) -> tuple[Kind, Kind]:
        """What a step in the sought direction is called, and one in the other."""
        up_and_down: tuple[Kind, Kind] = ("slower", "faster")
        if self.metric == "memory":
            up_and_down = ("memory", "fixed")
        return up_and_down if self.sign > 0 else up_and_down[::-1]

    @property
    def sign(self) -> int:
        return 1 if self.find == "regression" else -1


@dataclass(frozen=True)
class Judgement:
    upgrade: Upgrade
    decision: Decision
    change: Contrast | None = None  # positive in the sought direction
    request: RoundRequest | None = None  # None once more rounds would not help
    unconfirmed: bool = False


class Judge:
    def __init__(self, evidence: Evidence, question: Criteria, comparisons: int) -> None:
        self.evidence = evidence
        self.question = question
        self._comparisons = comparisons

    def standing(self, stack: int, case: Case) -> Standing:
        return standing(self.evidence, stack, case, self.question.confirm_alone)

    def compare(self, case: Case, before: int, after: int) -> Judgement:
        question = self.question
        # Memory may have run short midway, leaving some pairs with rounds of the other sort.
        alone = question.alone and self._at(case, before, after, False).decision == "open"
        first = self._at(case, before, after, alone)
        if alone or first.decision != "found" or not question.confirm_alone:
            return first
        second = self._at(case, before, after, alone=True)
        if second.change is None:
            return replace(second, upgrade=replace(first.upgrade, kind=None))
        if second.decision == "cleared":
            return replace(second, upgrade=replace(first.upgrade, kind=None), unconfirmed=True)
        return second

    def with_control(self, finding: Finding) -> Finding:
        """Add how fp32 fared over the same step."""
        upgrade, question = finding.upgrade, self.question
        if not has_control(upgrade.case.precision):
            return replace(
                finding, precision_specific=False if upgrade.case.precision == CONTROL else None
            )
        case = Case(upgrade.case.workload, CONTROL)
        if not upgrade.ratio:
            failing = upgrade.before if upgrade.kind == "fixed" else upgrade.after
            return replace(
                finding, precision_specific=self.standing(failing, case).state == "works"
            )
        control = self.compare(case, upgrade.before, upgrade.after).upgrade.ratio
        if not control:
            return replace(finding, control=None, precision_specific=None)
        relative = (upgrade.ratio.value / control.value) ** question.sign
        return replace(
            finding, control=control, precision_specific=relative >= 1 + question.threshold
        )

    def is_reversal(self, judged: Judgement) -> bool:
        change = judged.change and -judged.change
        return decide(change, self.question.threshold, self._comparisons) == "found"

    def _at(self, case: Case, before: int, after: int, alone: bool) -> Judgement:
        ratio = self.evidence.contrast(case, before, after, alone)
        change = ratio if self.question.sign > 0 else ratio and -ratio
        decision = decide(change, self.question.threshold, self._comparisons)
        kind = self.question.kinds[0]
        upgrade = Upgrade(
            case,
            before,
            after,
            kind if decision == "found" else None,
            ratio.estimate if ratio else None,
        )
        is_worthwhile = self.evidence.meetings(case, before, after, alone) < MOST_ROUNDS
        request = RoundRequest((before, after), case.workload, alone)
        return Judgement(
            upgrade, decision, change, request if decision == "open" and is_worthwhile else None
        )
