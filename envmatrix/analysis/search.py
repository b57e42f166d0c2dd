"""Searching a path of stacks for the upgrades at which something changes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from envmatrix.analysis import long_look, numerics
from envmatrix.analysis.contrast import Contrast
from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.failures import SHARE_OF_ERRORS, FailureReview
from envmatrix.analysis.judge import Criteria, Judge, Judgement
from envmatrix.analysis.readings import Reading
from envmatrix.model.choices import BUILT_IN
from envmatrix.model.measurement import CONTROL, Case, RoundRequest, has_control
from envmatrix.model.results import Answer, Finding, Upgrade, Verdict

SHORT_RANGE = 12
"""Up to this many stacks are all measured. A longer range is sampled, and then searched."""

# The most rounds for an upgrade that could only be a note. It needs the same proof as a finding.
_NOTE_ROUNDS = 8
_HURRIED_NOTE_ROUNDS = 3


class Search:
    """A search asks for rounds until every upgrade is decided. Stacks are numbered in order."""

    def __init__(self, length: int, criteria: Criteria, *, seeks_causes: bool = False) -> None:
        """If it `seeks_causes`, its findings will need rounds of their own afterwards."""
        self.criteria = criteria
        self._seeks_causes = seeks_causes
        count = min(length, SHORT_RANGE)
        self.visited = sorted({round(i * (length - 1) / (count - 1)) for i in range(count)})
        self._range: Sequence[int] = range(length)
        self._being_narrowed: dict[tuple[Case, int, int], tuple[Reading, Finding]] = {}

    @classmethod
    def of_pair(cls, before: int, after: int, criteria: Criteria) -> Search:
        """A search of one upgrade. The stacks whose numbers lie between are no part of it."""
        search = cls(2, criteria)
        search.visited = [before, after]
        search._range = (before, after)
        return search

    def start_over(self, stacks: Iterable[int]) -> None:
        """Visit only these stacks, and forget the findings that led to others."""
        self.visited = list(stacks)
        self._being_narrowed.clear()

    def assess(
        self, evidence: Evidence, *, hurried: bool = False
    ) -> tuple[Verdict, list[RoundRequest]]:
        """The verdict so far, and the rounds that could still change it or its notes.

        If `hurried`, notes get fewer rounds, and a finding's cause comes before clearing the rest.
        """
        note_rounds = _HURRIED_NOTE_ROUNDS if hurried else _NOTE_ROUNDS
        while True:
            review = _Review(evidence, self.criteria, self.visited, note_rounds)
            if not self._narrow(review.findings, evidence):
                break
        # What the bursts showed does not stand once the whole run has taken over from them.
        review.fall_back_on(
            finding
            for reading, finding in reversed(self._being_narrowed.values())
            if reading == evidence.reading(finding.upgrade.case.workload)
        )
        verdict = review.verdict()
        requests = [
            *review.requests,
            *long_look.requests(evidence, self.criteria, self.visited, verdict),
        ]
        if not (hurried and self._seeks_causes and verdict.findings):
            requests += review.requests_to_clear
        # The earliest first, so that stacks which do not all fit in one round are taken in order.
        requests.sort(key=lambda request: (request.alone, request.stacks))
        return verdict, list(dict.fromkeys(requests))

    def _narrow(self, findings: Iterable[Finding], evidence: Evidence) -> bool:
        """Visit the middle of each finding that spans unvisited stacks. False if none does."""
        middles = set()
        for finding in findings:
            upgrade = finding.upgrade
            inside = (stack for stack in self._range if upgrade.before < stack < upgrade.after)
            unvisited = [stack for stack in inside if stack not in self.visited]
            if unvisited and not finding.gradual:
                middles.add(unvisited[len(unvisited) // 2])
                key = (upgrade.case, upgrade.before, upgrade.after)
                self._being_narrowed[key] = (evidence.reading(upgrade.case.workload), finding)
        self.visited = sorted({*self.visited, *middles})
        return bool(middles)


class _Review:
    """A review is one look at the evidence: it gives findings, and asks for further rounds."""

    def __init__(
        self, evidence: Evidence, criteria: Criteria, path: list[int], note_rounds: int
    ) -> None:
        self.findings: list[Finding] = []
        self.requests: list[RoundRequest] = []
        self.requests_to_clear: list[RoundRequest] = []  # for upgrades that look harmless
        self._evidence = evidence
        self._criteria = criteria
        self._path = path
        self._note_rounds = note_rounds
        self._upgrades: list[Upgrade] = []
        self._asides: list[Upgrade] = []
        self._judged: list[Judgement] = []
        self._cases = [Case(workload, criteria.precision) for workload in criteria.workloads]
        self._failures = {c: FailureReview(evidence, criteria, c, path) for c in self._cases}
        # Any two stacks could be compared in the end, since a drift may start and stop anywhere.
        # A workload that is followed has two chances of a finding: its bursts, and its whole run.
        measures = criteria.all_workloads + len(criteria.followed)
        comparisons = measures * math.comb(len(path), 2)
        if any(review.has_failures for review in self._failures.values()):
            comparisons = math.ceil(comparisons / (1 - SHARE_OF_ERRORS))
        self._judge = Judge(evidence, criteria, comparisons)
        for workload in criteria.workloads:
            self._examine(Case(workload, criteria.precision))
            if has_control(criteria.precision):
                self._examine_control(Case(workload, CONTROL))
        self.findings.sort(key=lambda finding: finding.upgrade.after)

    def fall_back_on(self, earlier: Iterable[Finding]) -> None:
        """A finding stands for as long as narrowing it has given nothing better."""
        for wide in earlier:
            if not any(_overlap(found.upgrade, wide.upgrade) for found in self.findings):
                self.findings.append(wide)

    def verdict(self) -> Verdict:
        criteria = self._criteria
        undecided = self._undecided()
        cleared = [j.change for j in self._judged if j.decision == "cleared" and j.change]
        upper_ends = [math.exp(change.mean + change.margin()) for change in cleared]
        states = {stack: {self._state(stack, case) for case in self._cases} for stack in self._path}
        has_gaps = any(found - {"works", "broken"} for found in states.values())
        has_gaps = has_gaps or any(list(review.unexplained()) for review in self._failures.values())
        without_baseline = () if self.findings else self._without_baseline()
        working = [stack for stack, found in states.items() if "works" in found]
        answer: Answer = "inconclusive"
        last_good = None
        if self.findings:
            answer = criteria.find
            last_good = min(finding.upgrade.before for finding in self.findings)
        elif working and not (undecided or has_gaps or without_baseline):
            answer = "none"
            last_good = working[-1]
        return Verdict(
            answer=answer,
            findings=tuple(self.findings),
            upgrades=tuple(self._upgrades),
            undecided=tuple(undecided),
            asides=tuple(self._asides),
            unconfirmed=tuple(judged.upgrade for judged in self._judged if judged.unconfirmed),
            without_baseline=without_baseline,
            ruled_out=max(upper_ends, default=None),
            last_good=last_good if criteria.find == "regression" else None,
        )

    def _undecided(self) -> list[Upgrade]:
        """Where both the failures and the times of an upgrade are open, the failures are told."""
        times = [judged.upgrade for judged in self._judged if judged.decision == "open"]
        rates = [u for review in self._failures.values() for u in review.open if self._is_sought(u)]
        undecided = {(u.case, u.before, u.after): u for u in (*times, *rates)}
        return list(undecided.values())

    def _without_baseline(self) -> tuple[Case, ...]:
        """The cases that never ran at the old end. The standard benchmark needs only one to."""
        if self._criteria.find != "regression":
            return ()
        lost = [c for c in self._cases if self._state(self._path[0], c) in ("broken", "untried")]
        if len(lost) < len(self._cases):
            lost = [case for case in lost if case.workload not in BUILT_IN]
        return tuple(case for case in lost if self._running(case))

    def _examine(self, case: Case) -> None:
        failures = self._failures[case]
        self.requests += failures.requests
        for upgrade in (*failures.changes, *self._wrong_losses(case)):
            if self._is_sought(upgrade):
                self.findings.append(self._finding(upgrade))
            else:
                self._asides.append(upgrade)
        self._request_unsettled(case)
        neighbours = self._neighbours(case, failures)
        are_decided = not any(judged.request for judged in neighbours)
        drifts = list(self._drifts(case, neighbours)) if are_decided else []
        for judged in neighbours + drifts:
            self._judged.append(judged)
            if judged.request and self._judge.looks_harmless(judged.change):
                self.requests_to_clear.append(judged.request)
            elif judged.request:
                self.requests.append(judged.request)
            elif judged.decision == "found":
                self.findings.append(self._finding(judged.upgrade, gradual=judged in drifts))
            elif self._judge.is_reversal(judged):
                self._asides.append(replace(judged.upgrade, kind=self._criteria.kinds[1]))
            else:
                self._follow_up(judged, sign=-1)

    def _examine_control(self, case: Case) -> None:
        """What changes in fp32 is a note, unless a finding already covers that upgrade."""
        covered = {
            (finding.upgrade.before, finding.upgrade.after)
            for finding in self.findings
            if finding.upgrade.case.workload == case.workload
        }
        failures = FailureReview(self._evidence, self._criteria, case, self._path)
        # These launches try the other precision too, which may only have been lucky so far.
        if any((upgrade.before, upgrade.after) not in covered for upgrade in failures.open):
            self.requests += [
                request
                for request in failures.requests
                if len(self._evidence.sightings(request.stacks[0], case)) < self._note_rounds
            ]
        found = [u for u in (*failures.changes, *self._wrong_losses(case)) if self._is_sought(u)]
        for judged in self._neighbours(case, failures):
            if judged.decision == "found":
                found.append(judged.upgrade)
            elif (judged.upgrade.before, judged.upgrade.after) not in covered:
                self._follow_up(judged, sign=1)
        self._asides += [u for u in found if (u.before, u.after) not in covered]

    def _state(self, stack: int, case: Case) -> str:
        return self._judge.standing(stack, case).state

    def _running(self, case: Case) -> list[int]:
        return [stack for stack in self._path if self._state(stack, case) == "works"]

    def _is_sought(self, change_of_state: Upgrade) -> bool:
        return (change_of_state.kind == "fixed") == (self._criteria.find == "fix")

    def _request_unsettled(self, case: Case) -> None:
        """Ask for each stack that has not been tried, or whose failures may be bad luck."""
        criteria = self._criteria
        for stack in self._path:
            state = self._state(stack, case)
            if state in ("unseen", "suspect"):
                alone = criteria.alone or (state == "suspect" and criteria.confirm_alone)
                self.requests.append(RoundRequest((stack,), case.workload, alone=alone))

    def _follow_up(self, judged: Judgement, sign: int) -> None:
        """A few more rounds for a change that looks large, but could only be a note."""
        limit = math.log1p(self._judge.threshold(judged))
        if not judged.change or sign * judged.change.mean < limit:
            return
        case = judged.upgrade.case
        ends = (judged.upgrade.before, judged.upgrade.after)
        alone = judged.request.alone if judged.request else self._criteria.alone
        if self._evidence.shared_rounds(case, *ends, alone=alone) < self._note_rounds:
            self.requests.append(
                RoundRequest(ends, case.workload, alone=alone, precisions=(case.precision,))
            )

    def _neighbours(self, case: Case, failures: FailureReview) -> list[Judgement]:
        """Each stack against the last one before it that runs."""
        running = [stack for stack in self._path if self._state(stack, case) in ("works", "unseen")]
        if any(map(self._is_sought, failures.changes)):  # its times would take many more launches
            running = [stack for stack in running if not failures.mostly_fails(stack)]
        judged = [self._judge.compare(case, before, after) for before, after in pairwise(running)]
        self._upgrades += [judgement.upgrade for judgement in judged]
        return judged

    def _wrong_losses(self, case: Case) -> Iterator[Upgrade]:
        """The upgrades at which the case starts or stops giving a wrong loss."""
        for before, after in pairwise(self._running(case)):
            if strayed := numerics.strays(self._evidence, case, before, after):
                yield Upgrade(case, before, after, kind="numerics", failure=strayed)
            elif strayed := numerics.strays(self._evidence, case, after, before):
                yield Upgrade(case, before, after, kind="fixed", failure=strayed)

    def _drifts(self, case: Case, neighbours: list[Judgement]) -> Iterator[Judgement]:
        """Series of small changes that add up to more than the threshold."""
        all_series: list[list[tuple[Upgrade, Contrast]]] = [[]]
        for judged in neighbours:
            if judged.change is None or judged.decision == "found":
                all_series.append([])
            else:
                all_series[-1].append((judged.upgrade, judged.change))
        limit = math.log1p(max(map(self._judge.threshold, neighbours), default=0))
        for series in all_series:
            if span := _steepest_span([change.mean for _, change in series], limit):
                first, last = (series[position][0] for position in span)
                yield self._judge.compare(case, first.before, last.after)

    def _finding(self, upgrade: Upgrade, *, gradual: bool = False) -> Finding:
        assert upgrade.kind
        later = (stack for stack in self._path if stack > upgrade.after)
        recovered = next((stack for stack in later if self._is_as_before(upgrade, stack)), None)
        return self._judge.with_control(
            Finding(upgrade=upgrade, kind=upgrade.kind, gradual=gradual, recovered=recovered)
        )

    def _is_as_before(self, upgrade: Upgrade, stack: int) -> bool:
        case = upgrade.case
        if upgrade.ratio:
            return self._judge.compare(case, upgrade.before, stack).decision == "cleared"
        if upgrade.launches:
            is_fix = upgrade.kind == "fixed"
            changes = self._failures[case].changes
            return any(u.after == stack and (u.kind == "fixed") != is_fix for u in changes)
        state = self._state(stack, case)
        if upgrade.kind == "fixed":
            return state == "broken"
        return state == "works" and not numerics.strays(self._evidence, case, upgrade.before, stack)


def _overlap(one: Upgrade, other: Upgrade) -> bool:
    return one.case == other.case and one.before < other.after and one.after > other.before


def _steepest_span(changes: list[float], limit: float) -> tuple[int, int] | None:
    """Of the spans that add up to the limit, the one with the most change for its length."""
    scored = []
    for first in range(len(changes)):
        for last in range(first + 1, len(changes)):
            total = sum(changes[first : last + 1])
            if total >= limit:
                scored.append((total - (last - first) * limit / 8, (first, last)))
    return max(scored)[1] if scored else None
