"""After a verdict: the patch release, the components to blame, and the remedies."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from envmatrix.analysis import remedies
from envmatrix.analysis.causes import CauseSearch, Culprit, Swaps
from envmatrix.analysis.doctor.speed_checks import breakdown
from envmatrix.analysis.judge import Criteria, Judge
from envmatrix.analysis.symptom import OutOfBudget, Symptom, narrowest_span
from envmatrix.errors import Unavailable
from envmatrix.locking.differences import Differences
from envmatrix.locking.hybrids import Hybrids
from envmatrix.measure.session import Session
from envmatrix.model.results import Cause, Finding, Remedy, Verdict, worst_first
from envmatrix.workflows.bisect.release_range import ReleaseRange
from envmatrix.workflows.bisect.remedies import candidates
from envmatrix.workflows.workspace import Workspace

_OUT_OF_BUDGET = "The budget ended before every cause and remedy was tried."


class RootCauseSearch:
    def __init__(
        self,
        workspace: Workspace,
        session: Session,
        question: Criteria,
        route: ReleaseRange,
        order: list[int],
    ) -> None:
        self.notes: list[str] = []
        self.order = order  # the path, with the patch releases that get measured
        self._workspace = workspace
        self._session = session
        self._question = question
        self._route = route
        self._pool = session.pool

    def pursue(self, verdict: Verdict) -> Verdict:
        """Learn what the budget allows. The verdict stands, whatever happens here."""
        findings = list(verdict.findings)
        ranked = [findings.index(finding) for finding in worst_first(findings)]
        try:
            explained: dict[object, Finding] = {}
            for position in ranked:
                finding, upgrade = findings[position], findings[position].upgrade
                # A broken import is one fault, however many workloads it hits.
                fault = (
                    upgrade.before,
                    upgrade.after,
                    upgrade.failure.signature if upgrade.failure else upgrade,
                )
                if same := explained.get(fault):
                    narrowed = replace(
                        upgrade, before=same.upgrade.before, after=same.upgrade.after
                    )
                    findings[position] = replace(finding, upgrade=narrowed, causes=same.causes)
                    continue
                findings[position] = self._narrowed(finding)
                findings[position] = self._profiled(findings[position])
                findings[position] = explained[fault] = self._explained(findings[position])
            worst: dict[tuple[int, int], int] = {}
            for position in ranked:
                upgrade = findings[position].upgrade
                worst.setdefault((upgrade.before, upgrade.after), position)
            for position in worst.values():
                if self._question.find == "regression" and _OUT_OF_BUDGET not in self.notes:
                    findings[position] = self._remedied(findings[position])
        except OutOfBudget:
            self.notes.append(_OUT_OF_BUDGET)
        except Unavailable as error:
            self.notes.append(f"The search for causes and remedies stopped: {error.message}.")
        last_good = min((f.upgrade.before for f in findings), key=self.order.index)
        return replace(
            verdict,
            findings=tuple(findings),
            last_good=None if verdict.last_good is None else last_good,
        )

    def _narrowed(self, finding: Finding) -> Finding:
        """The same finding, between two neighbouring patch releases."""
        upgrade, pool = finding.upgrade, self._pool
        patches = (
            [] if finding.gradual else self._route.patches.get((upgrade.before, upgrade.after), [])
        )
        if not patches:
            return finding
        self._session.purpose = "for the patch release"

        numbers = {0: upgrade.before, len(patches) + 1: upgrade.after}

        def stack_at(position: int) -> int:
            if position not in numbers:
                numbers[position] = number = pool.enrol(patches[position - 1])
                if number not in self.order:
                    following = numbers[min(p for p in numbers if p > position)]
                    self.order.insert(self.order.index(following), number)
            return numbers[position]

        symptom = Symptom(self._session, self._question, upgrade, with_control=True)
        before, after = map(stack_at, narrowest_span(symptom, len(patches) + 2, stack_at))
        judge = Judge(self._session.evidence, replace(self._question, confirm_alone=False), 1)
        ratio = judge.compare(upgrade.case, before, after).upgrade.ratio if upgrade.ratio else None
        narrow = replace(upgrade, before=before, after=after, ratio=ratio)
        # If the patch carries only a part, the finding is about the wider step.
        if ratio and ratio.value**self._question.sign < 1 + self._question.threshold:
            return finding
        return judge.with_control(replace(finding, upgrade=narrow))

    def _profiled(self, finding: Finding) -> Finding:
        """The same finding, with the time of each op in the two stacks."""
        session, upgrade = self._session, finding.upgrade
        workload, ends = (
            session.method.workload(upgrade.case.workload),
            (upgrade.before, upgrade.after),
        )
        locks = [self._pool.locks[end] for end in ends]
        is_timed = upgrade.ratio and self._question.metric == "time" and not workload.command
        if not (is_timed and all(lock.framework for lock in locks)):
            return finding
        profiles = []
        for end in ends:
            seen = session.examine(end, workload, only_profile=True).observations
            if not (seen and seen[0].profile and seen[0].profile.ops):
                return finding
            profiles.append(seen[0].profile)
        titles = (locks[0].name, locks[1].name)
        return replace(finding, breakdown=breakdown(workload.name, titles, *profiles))

    def _explained(self, finding: Finding) -> Finding:
        upgrade, pool = finding.upgrade, self._pool
        self._session.purpose = "for the cause"
        ends = (upgrade.before, upgrade.after)
        if len(pool.build(ends)) < 2:
            return finding
        locks = (pool.locks[upgrade.before], pool.locks[upgrade.after])
        folders = [self._workspace.backend.packages(lock, self._workspace.device) for lock in locks]
        differences = Differences(locks, folders, self._workspace.device)
        hybrids = Hybrids(self._workspace.resolver.components, differences)
        tried: set[int] = set()

        @cache
        def stack_of(swaps: Swaps, release: tuple[str, str] | None = None) -> int:
            if not release and len(swaps) in (0, len(differences.changed)):
                return ends[bool(swaps)]
            tried.add(number := pool.enrol_lock(lambda: hybrids.lock(swaps, release)))
            return number

        symptom = Symptom(self._session, self._question, upgrade)
        culprits = CauseSearch(
            differences.needs(), stack_of, symptom, differences.framework
        ).culprits()
        causes = [_cause(culprit, differences, hybrids, symptom, stack_of) for culprit in culprits]
        change = f"the change in {upgrade.case.workload} from {locks[0].name} to {locks[1].name}"
        if symptom.is_unsure:
            self.notes.append(
                f"Noise may hide a cause of {change}. Try again when the machine is quieter."
            )
        elif not causes:
            self.notes.append(f"No component alone carries {change}.")
        return replace(finding, causes=tuple(causes), hybrids=len(tried))

    def _remedied(self, finding: Finding) -> Finding:
        session, pool, upgrade = self._session, self._pool, finding.upgrade
        session.purpose = "for a remedy"
        ways = candidates(self._workspace, session, finding)
        trials = {way: (pool.enrol(way.stack), way.precision) for way in ways}
        # Some come to the same as one of the two stacks, of which all is known.
        known = [(stack, upgrade.case.precision) for stack in (upgrade.before, upgrade.after)]
        trials = {way: trial for way, trial in trials.items() if trial not in known}
        try:
            remedies.try_out(session, self._question, upgrade, list(trials.values()))
        except OutOfBudget:  # what was measured by then is still reported
            self.notes.append(_OUT_OF_BUDGET)
        tried = []
        for way, (number, precision) in trials.items():
            outcome = remedies.outcome(session.evidence, self._question, upgrade, number, precision)
            if outcome.ratio or (outcome.failure and not outcome.failure.untried):
                stack = replace(pool.summary(number), name=way.shown.name)
                works, ratio, failure = outcome.works, outcome.ratio, outcome.failure
                tried.append(
                    Remedy(
                        what=way.what,
                        stack=stack,
                        precision=precision,
                        works=works,
                        ratio=ratio,
                        failure=failure,
                        edit=way.edit,
                    )
                )
        return replace(finding, remedies=tuple(sorted(tried, key=lambda remedy: not remedy.works)))


def _cause(
    culprit: Culprit,
    differences: Differences,
    hybrids: Hybrids,
    symptom: Symptom,
    stack_of: Callable[..., int],
) -> Cause:
    """A culprit by name, narrowed to its first bad release."""

    def lead(unit: Swaps) -> str:
        """The framework if it is among them, else one that both stacks have."""
        return min(
            unit, key=lambda c: (c != differences.framework, None in differences.changed[c], c)
        )

    name = lead(culprit.unit)
    before, after = differences.changed[name]
    if len(culprit.unit) == 1 and (between := hybrids.releases(name)):
        releases = [before, *between, after]

        def stack_at(position: int) -> int:
            if 0 < position <= len(between):
                return stack_of(culprit.context, (name, between[position - 1]))
            return stack_of(culprit.context | culprit.unit if position else culprit.context)

        before, after = (releases[p] for p in narrowest_span(symptom, len(releases), stack_at))
    return Cause(
        name,
        differences.shown(name, before),
        differences.shown(name, after),
        culprit.share,
        tuple(sorted(culprit.unit - {name})),
        tuple(sorted(map(lead, culprit.partners))),
    )
