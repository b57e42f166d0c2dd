"""Searching a path of stacks for the steps at which something changes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from envmatrix.analysis import numerics
from envmatrix.analysis.evidence import Contrast, Evidence
from envmatrix.analysis.judge import Criteria, Judge, Judgement
from envmatrix.model.measurement import CONTROL, Case, RoundRequest, has_control
from envmatrix.model.results import Finding, Kind, Upgrade, Verdict

SHORT_RANGE = 12
"""Up to this many stacks are all measured. A longer range is sampled, and then searched."""

# The most rounds for a step that could only be a note. It needs the same proof as a finding.
_NOTE_ROUNDS, _HURRIED_NOTE_ROUNDS = 8, 3


class Search:
    """Asks for rounds until every step is decided. The stacks are numbered along the path."""

    def __init__(self, length: int, question: Criteria) -> None:
        self.question = question
        count = min(length, SHORT_RANGE)
        self.visited = sorted({round(i * (length - 1) / (count - 1)) for i in range(count)})
        self._wide: dict[tuple[Case, int, int], Finding] = {}  # those that are being narrowed

    def assess(
        self, evidence: Evidence, hurried: bool = False
    ) -> tuple[Verdict, list[RoundRequest]]:
        """The verdict so far, and the rounds that could still change it or its notes."""
        note_rounds = _HURRIED_NOTE_ROUNDS if hurried else _NOTE_ROUNDS
        while True:
            review = _Review(evidence, self.question, self.visited, note_rounds)
            gaps = {f: gap for f in review.findings if (gap := self._inside(f)) is not None}
            if not gaps:
                review.fall_back_on(reversed(self._wide.values()))
                return review.verdict(), list(dict.fromkeys(review.requests))
            self._wide |= {(f.upgrade.case, f.upgrade.before, f.upgrade.after): f for f in gaps}
            self.visited = sorted({*self.visited, *gaps.values()})

    def _inside(self, finding: Finding) -> int | None:
        """The stack to try next, if a finding spans some that were passed over."""
        upgrade = finding.upgrade
        unseen = [s for s in range(upgrade.before + 1, upgrade.after) if s not in self.visited]
        return unseen[len(unseen) // 2] if unseen and not finding.gradual else None


class _Review:
    """One look at the evidence."""

    def __init__(
        self, evidence: Evidence, question: Criteria, path: list[int], note_rounds: int
    ) -> None:
        self.findings: list[Finding] = []
        self.requests: list[RoundRequest] = []
        self._question, self._path, self._note_rounds = question, path, note_rounds
        self._upgrades: list[Upgrade] = []
        self._asides: list[Upgrade] = []
        self._judged: list[Judgement] = []
        # Any two stacks could be compared in the end, since a drift may start and stop anywhere.
        self._judge = Judge(evidence, question, len(question.workloads) * math.comb(len(path), 2))
        for workload in question.workloads:
            self._examine(Case(workload, question.precision))
            if has_control(question.precision):
                self._examine_control(Case(workload, CONTROL))
        self.findings.sort(key=lambda finding: finding.upgrade.after)
        # The earliest first, so that stacks which cannot all be seated are taken in order.
        self.requests.sort(key=lambda request: (request.alone, request.stacks))

    def fall_back_on(self, earlier: Iterable[Finding]) -> None:
        """A finding stands for as long as narrowing it has given nothing better."""
        for finding in earlier:
            wide = finding.upgrade
            if not any(
                upgrade.case == wide.case
                and upgrade.before < wide.after
                and upgrade.after > wide.before
                for upgrade in (found.upgrade for found in self.findings)
            ):
                self.findings.append(finding)

    def verdict(self) -> Verdict:
        question, judge = self._question, self._judge
        undecided = [judged.upgrade for judged in self._judged if judged.decision == "open"]
        cleared = [j.change for j in self._judged if j.decision == "cleared" and j.change]
        cases = [Case(workload, question.precision) for workload in question.workloads]
        states = {s: {judge.standing(s, case).state for case in cases} for s in self._path}
        has_gaps = any(found - {"works", "broken"} for found in states.values())
        working = [stack for stack, found in states.items() if "works" in found]
        is_clear = bool(working) and not undecided and not has_gaps
        last_good = None
        if question.find == "regression" and self.findings:
            last_good = min(finding.upgrade.before for finding in self.findings)
        elif question.find == "regression" and is_clear:
            last_good = working[-1]
        return Verdict(
            answer=question.find if self.findings else "none" if is_clear else "inconclusive",
            findings=tuple(self.findings),
            upgrades=tuple(self._upgrades),
            undecided=tuple(undecided),
            asides=tuple(self._asides),
            unconfirmed=tuple(judged.upgrade for judged in self._judged if judged.unconfirmed),
            ruled_out=max(
                (math.exp(change.mean + change.margin()) for change in cleared), default=None
            ),
            last_good=last_good,
        )

    def _examine(self, case: Case) -> None:
        for upgrade in self._changes_of_state(case):
            if (upgrade.kind == "fixed") == (self._question.find == "fix"):
                self.findings.append(self._finding(upgrade))
            else:
                self._asides.append(upgrade)
        for stack in self._path:
            if (state := self._judge.standing(stack, case).state) in ("unseen", "suspect"):
                alone = self._question.alone or (
                    state == "suspect" and self._question.confirm_alone
                )
                self.requests.append(RoundRequest((stack,), case.workload, alone))
        neighbours = self._neighbours(case)
        drifts = [] if any(j.request for j in neighbours) else list(self._drifts(case, neighbours))
        for judged in neighbours + drifts:
            self._judged.append(judged)
            if judged.request:
                self.requests.append(judged.request)
            elif judged.decision == "found":
                self.findings.append(self._finding(judged.upgrade, gradual=judged in drifts))
            elif self._judge.is_reversal(judged):
                self._asides.append(replace(judged.upgrade, kind=self._question.kinds[1]))
            else:
                self._follow_up(judged, sign=-1)

    def _examine_control(self, case: Case) -> None:
        covered = {
            (finding.upgrade.before, finding.upgrade.after)
            for finding in self.findings
            if finding.upgrade.case.workload == case.workload
        }
        upgrades = [
            upgrade
            for upgrade in self._changes_of_state(case)
            if (upgrade.kind == "fixed") == (self._question.find == "fix")
        ]
        for judged in self._neighbours(case):
            if judged.decision == "found":
                upgrades.append(judged.upgrade)
            elif (judged.upgrade.before, judged.upgrade.after) not in covered:
                self._follow_up(judged, sign=1)
        self._asides += [
            upgrade for upgrade in upgrades if (upgrade.before, upgrade.after) not in covered
        ]

    def _follow_up(self, judged: Judgement, sign: int) -> None:
        """A few more rounds for a step that looks large, but could only be a note."""
        upgrade, alone = (
            judged.upgrade,
            judged.request.alone if judged.request else self._question.alone,
        )
        if judged.change and sign * judged.change.mean >= math.log1p(self._question.threshold):
            met = self._judge.evidence.meetings(upgrade.case, upgrade.before, upgrade.after, alone)
            if met < self._note_rounds:
                self.requests.append(
                    RoundRequest((upgrade.before, upgrade.after), upgrade.case.workload, alone)
                )

    def _neighbours(self, case: Case) -> list[Judgement]:
        """Each stack against the last one before it that runs."""
        running = [
            s for s in self._path if self._judge.standing(s, case).state in ("works", "unseen")
        ]
        judged = [self._judge.compare(case, before, after) for before, after in pairwise(running)]
        self._upgrades += [judgement.upgrade for judgement in judged]
        return judged

    def _changes_of_state(self, case: Case) -> Iterator[Upgrade]:
        standings = [(stack, self._judge.standing(stack, case)) for stack in self._path]
        known = [(stack, found) for stack, found in standings if found.state in ("works", "broken")]
        for (before, was), (after, now) in pairwise(known):
            if now.failure and not was.failure:
                kind = now.failure.kind
                named: Kind = kind if kind in ("numerics", "cpu-fallback") else "fails"
                yield Upgrade(case, before, after, named, failure=now.failure)
            elif was.failure and not now.failure:
                yield Upgrade(case, before, after, "fixed", failure=was.failure)
            elif strayed := numerics.strays(self._judge.evidence, case, before, after):
                yield Upgrade(case, before, after, "numerics", failure=strayed)
            elif strayed := numerics.strays(self._judge.evidence, case, after, before):
                yield Upgrade(case, before, after, "fixed", failure=strayed)

    def _drifts(self, case: Case, neighbours: list[Judgement]) -> Iterator[Judgement]:
        """Runs of small steps that add up to more than the threshold."""
        limit = math.log1p(self._question.threshold)
        runs: list[list[tuple[Upgrade, Contrast]]] = [[]]
        for judged in neighbours:
            if judged.change is None or judged.decision == "found":
                runs.append([])
            else:
                runs[-1].append((judged.upgrade, judged.change))
        for run in runs:
            # Of the spans over the threshold, the one with the most change for its length.
            spans = [
                (total - (j - i) * limit / 8, i, j)
                for i in range(len(run))
                for j in range(i + 1, len(run))
                if (total := sum(change.mean for _, change in run[i : j + 1])) >= limit
            ]
            if spans:
                _, first, last = max(spans)
                yield self._judge.compare(case, run[first][0].before, run[last][0].after)

    def _finding(self, upgrade: Upgrade, gradual: bool = False) -> Finding:
        assert upgrade.kind
        later = (stack for stack in self._path if stack > upgrade.after)
        recovered = next((stack for stack in later if self._is_as_before(upgrade, stack)), None)
        return self._judge.with_control(
            Finding(upgrade=upgrade, kind=upgrade.kind, gradual=gradual, recovered=recovered)
        )

    def _is_as_before(self, upgrade: Upgrade, stack: int) -> bool:
        if upgrade.ratio:
            return self._judge.compare(upgrade.case, upgrade.before, stack).decision == "cleared"
        state = self._judge.standing(stack, upgrade.case).state
        evidence = self._judge.evidence
        is_sound = state == "works" and not numerics.strays(
            evidence, upgrade.case, upgrade.before, stack
        )
        return state == "broken" if upgrade.kind == "fixed" else is_sound
