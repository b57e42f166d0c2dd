"""A bisect over drivers: the one comparison that is made across nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from envmatrix.analysis import drivers
from envmatrix.analysis.decide import decide, standing
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.symptom import OutOfBudget
from envmatrix.errors import BadInput, Unavailable
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.session import Session
from envmatrix.model import versions
from envmatrix.model.measurement import CONTROL, Case, RoundRequest, has_control
from envmatrix.model.results import Cause, Finding, Kind, Upgrade, Verdict
from envmatrix.report import layout
from envmatrix.workflows.bisect.release_range import ReleaseRange
from envmatrix.workflows.workspace import Workspace


def is_across_nodes(workspace: Workspace, route: ReleaseRange, method: BenchmarkOptions) -> bool:
    named = {stack.driver for stack in route.stacks} - {None}
    if not (workspace.executor.is_parallel and len(named) > 1):
        return False
    if len({replace(stack, driver=None) for stack in route.stacks}) > 1:
        raise BadInput(
            "these stacks differ in more than their driver, so no step could be put down to it",
            "bisect one of the two at a time, or see them all with `envmatrix run`",
        )
    if not has_control(method.precision) or method.metric != "time":
        raise BadInput(
            "drivers are compared by each node's own time in a lower precision over that in fp32",
            "use fp16 or bf16 and --metric time; a command must read {precision}",
        )
    for first, second in pairwise(sorted(map(str, named), key=versions.numbers)):
        if versions.matches(first, second):
            raise BadInput(f"driver {second} is also driver {first}", "give both in full")
    return True


@dataclass
class _Assessment:
    upgrades: list[Upgrade] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    undecided: list[Upgrade] = field(default_factory=list)
    asides: list[Upgrade] = field(default_factory=list)
    bounds: list[float] = field(default_factory=list)


class DriverSearch:
    def __init__(self, workspace: Workspace, session: Session, question: Criteria) -> None:
        self._workspace, self._session, self._question = workspace, session, question
        self._stacks = sorted(session.pool.locks.keys() - session.pool.failures)
        self._chosen = {stack: self._nodes(stack)[: drivers.MOST_NODES] for stack in self._stacks}

    def run(self) -> tuple[Verdict, bool]:
        """The verdict, and whether the budget ended before the questions did."""
        session, wanted = self._session, drivers.FEWEST_ROUNDS
        if len(self._stacks) < 2:
            reason = next(iter(session.pool.failures.values())).reason
            raise Unavailable(
                f"there are no two drivers to compare: {reason}", "see `envmatrix hosts`"
            )
        workloads = set(self._question.workloads)
        try:
            while workloads and wanted <= drivers.MOST_ROUNDS:
                while missing := dict(self._missing(workloads, wanted)):
                    session.ask(*missing, rounds_after=min(missing.values()) - 1, exactly=True)
                workloads, wanted = {s.case.workload for s in self._assess().undecided}, wanted + 1
        except OutOfBudget:
            return self._verdict(), True
        return self._verdict(), False

    def notes(self) -> Iterator[str]:
        pool, precision = self._session.pool, self._question.precision
        counts = {stack: self._measured_on(stack) for stack in self._stacks}
        where = "; ".join(
            f"{pool.locks[s].driver} on {', '.join(counts[s]) or 'none'}" for s in counts
        )
        yield f"Ratios are of each node's own {precision} over its fp32: driver {where}."
        if lone := [str(pool.locks[stack].driver) for stack in counts if len(counts[stack]) == 1]:
            yield (
                f"Only one node was measured with driver {layout.listed(lone, 'or')}, so the "
                "driver cannot be told apart from the node."
            )

    def _nodes(self, stack: int) -> list[str]:
        driver = self._session.pool.locks[stack].driver
        sites = self._workspace.executor.sites([str(driver)])
        nodes = [site.node for site in sites if site.has_driver(driver)]
        earlier = self._measured_on(stack)
        return sorted(nodes, key=lambda node: node not in earlier)

    def _measured_on(self, stack: int) -> list[str]:
        cases = (Case(name, self._question.precision) for name in self._question.workloads)
        seen = (
            s.measurement.node for c in cases for s in self._session.evidence.sightings(stack, c)
        )
        return sorted(set(filter(None, seen)))

    def _missing(self, workloads: set[str], rounds: int) -> Iterator[tuple[RoundRequest, int]]:
        evidence = self._session.evidence
        for stack, chosen in self._chosen.items():
            for node in (node for node in self._nodes(stack) if node in chosen):  # those still up
                for workload in (name for name in self._question.workloads if name in workloads):
                    case = Case(workload, self._question.precision)
                    played = sum(
                        s.measurement.node == node for s in evidence.sightings(stack, case)
                    )
                    if played < rounds and standing(evidence, stack, case).state != "untried":
                        yield RoundRequest((stack,), workload, node=node), rounds - played

    def _assess(self) -> _Assessment:
        found, question, evidence = _Assessment(), self._question, self._session.evidence
        comparisons = len(question.workloads) * (len(self._stacks) - 1)
        for workload in question.workloads:
            case = Case(workload, question.precision)
            for ends in pairwise(self._stacks):
                upgrade, states = (
                    Upgrade(case, *ends),
                    [standing(evidence, end, case) for end in ends],
                )
                if sorted(state.state for state in states) == ["broken", "works"]:
                    self._of_failure(found, upgrade, is_lost=states[1].state == "broken")
                    continue
                sides = ([*drivers.quotients(evidence, end, case).values()] for end in ends)
                if not (compared := drivers.compare(*sides)):
                    found.undecided += [upgrade] * any(state.state != "broken" for state in states)
                    continue
                change = compared if question.sign > 0 else -compared
                decision = decide(change, question.threshold, comparisons)
                kind = question.kinds[0] if decision == "found" else None
                found.upgrades.append(
                    upgrade := replace(upgrade, kind=kind, ratio=compared.estimate)
                )
                if kind:
                    found.findings.append(self._finding(upgrade, kind, True))
                elif decision == "open":
                    found.undecided.append(upgrade)
                else:
                    found.bounds.append((change.estimate.interval or (1, 1))[1])
                    if decide(-change, question.threshold, comparisons) == "found":
                        found.asides.append(replace(upgrade, kind=question.kinds[1]))
        return found

    def _of_failure(self, found: _Assessment, upgrade: Upgrade, is_lost: bool) -> None:
        evidence, broken = self._session.evidence, upgrade.after if is_lost else upgrade.before
        kind: Kind = "fails" if is_lost else "fixed"
        upgrade = replace(
            upgrade, kind=kind, failure=standing(evidence, broken, upgrade.case).failure
        )
        if is_lost == (self._question.sign > 0):
            control = standing(evidence, broken, Case(upgrade.case.workload, CONTROL))
            found.findings.append(self._finding(upgrade, kind, control.state == "works"))
        else:
            found.asides.append(upgrade)

    def _finding(self, upgrade: Upgrade, kind: Kind, is_specific: bool) -> Finding:
        ends = (upgrade.before, upgrade.after)
        seen = [self._session.evidence.sightings(end, upgrade.case) for end in ends]
        is_lone = any(len({s.measurement.node for s in own}) < 2 for own in seen)
        was, now = (", ".join(sorted({s.measurement.driver or "?" for s in own})) for own in seen)
        cause = Cause("driver", was, now, 1.0, ("node",) * is_lone)
        return Finding(upgrade=upgrade, kind=kind, precision_specific=is_specific, causes=(cause,))

    def _verdict(self) -> Verdict:
        found, find = self._assess(), self._question.find
        is_open = (
            found.undecided or self._session.pool.failures or not (found.upgrades or found.asides)
        )
        first_bad = min((finding.upgrade.before for finding in found.findings), default=None)
        return Verdict(
            answer=find if found.findings else "inconclusive" if is_open else "none",
            findings=tuple(found.findings),
            upgrades=tuple(found.upgrades),
            undecided=tuple(found.undecided),
            asides=tuple(found.asides),
            unconfirmed=(),
            ruled_out=max(found.bounds, default=None),
            last_good=first_bad if find == "regression" else None,
        )
