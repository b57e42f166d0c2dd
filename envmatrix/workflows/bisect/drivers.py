"""A bisect over drivers: the one comparison that is made across nodes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from envmatrix.analysis import drivers
from envmatrix.analysis.decide import decide, standing
from envmatrix.analysis.judge import Criteria
from envmatrix.errors import BadInput, Unavailable
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.session import Session
from envmatrix.model import versions
from envmatrix.model.measurement import CONTROL, Case, Measurement, RoundRequest, has_control
from envmatrix.model.results import Cause, Finding, Kind, Upgrade, Verdict
from envmatrix.model.stack import Stack
from envmatrix.report import layout


def differ(stacks: Sequence[Stack], benchmark: BenchmarkOptions) -> bool:
    """Whether the stacks name several drivers. It is an error if they cannot be compared."""
    named = {stack.driver for stack in stacks if stack.driver}
    if len(named) < 2:
        return False
    if len({replace(stack, driver=None) for stack in stacks}) > 1:
        raise BadInput(
            "these stacks differ in more than their driver, so no change could be put down to it",
            "bisect one of the two at a time, or see them all with `envmatrix run`",
        )
    if not has_control(benchmark.precision) or benchmark.metric != "time":
        raise BadInput(
            "drivers are compared by each node's own time in a lower precision over that in fp32",
            "use fp16 or bf16 and --metric time; a command must read {precision}",
        )
    for first, second in pairwise(sorted(named, key=versions.numbers)):
        if versions.matches(first, second):
            raise BadInput(f"driver {second} is also driver {first}", "give both in full")
    return True


@dataclass
class _Assessment:
    """An assessment sorts each upgrade by what the evidence says of it so far."""

    upgrades: list[Upgrade] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    undecided: list[Upgrade] = field(default_factory=list)
    asides: list[Upgrade] = field(default_factory=list)  # changes in the other direction
    bounds: list[float] = field(default_factory=list)  # on the ratio of each cleared upgrade


class DriverSearch:
    """This search measures one stack on several nodes of each driver, and compares the drivers."""

    def __init__(self, session: Session, criteria: Criteria) -> None:
        self._session = session
        self._evidence = session.evidence
        self._criteria = criteria
        self._stacks = sorted(session.pool.locks.keys() - session.pool.failures)
        self._chosen = {stack: self._nodes(stack)[: drivers.MOST_NODES] for stack in self._stacks}

    def measure(self) -> None:
        """Give each node the fewest rounds, and then one more while an upgrade is undecided."""
        if len(self._stacks) < 2:
            reason = next(iter(self._session.pool.failures.values())).reason
            raise Unavailable(
                f"there are no two drivers to compare: {reason}", "see `envmatrix hosts`"
            )
        workloads = set(self._criteria.workloads)
        for rounds in range(drivers.FEWEST_ROUNDS, drivers.MOST_ROUNDS + 1):
            while missing := dict(self._missing(workloads, rounds)):
                self._session.ask(*missing, rounds_after=min(missing.values()) - 1, exactly=True)
            workloads = {upgrade.case.workload for upgrade in self._assess().undecided}
            if not workloads:
                return

    def verdict(self) -> Verdict:
        found = self._assess()
        has_gaps = self._session.pool.failures or not (found.upgrades or found.asides)
        verdict = Verdict(
            answer="inconclusive" if found.undecided or has_gaps else "none",
            findings=tuple(found.findings),
            upgrades=tuple(found.upgrades),
            undecided=tuple(found.undecided),
            asides=tuple(found.asides),
            unconfirmed=(),
            ruled_out=max(found.bounds, default=None),
            last_good=None,
        )
        if not found.findings:
            return verdict
        if self._criteria.find == "fix":
            return replace(verdict, answer="fix")
        last_good = min(finding.upgrade.before for finding in found.findings)
        return replace(verdict, answer="regression", last_good=last_good)

    def notes(self) -> Iterator[str]:
        nodes = {self._driver(stack): self._measured_on(stack) for stack in self._stacks}
        where = "; ".join(
            f"{driver} on {', '.join(own) or 'none'}" for driver, own in nodes.items()
        )
        precision = self._criteria.precision
        yield f"Ratios are of each node's own {precision} over its fp32: driver {where}."
        if lone := [driver for driver, own in nodes.items() if len(own) == 1]:
            yield (
                f"Only one node was measured with driver {layout.listed(lone, 'or')}, so the "
                "driver cannot be told apart from the node."
            )

    def _driver(self, stack: int) -> str:
        return str(self._session.pool.locks[stack].driver)

    def _nodes(self, stack: int) -> list[str]:
        """The nodes that are up with a stack's driver. Those that it was measured on come first."""
        driver = self._session.pool.locks[stack].driver
        sites = self._session.testbed.executor.sites([self._driver(stack)])
        nodes = [site.node for site in sites if site.has_driver(driver)]
        earlier = self._measured_on(stack)
        return sorted(nodes, key=lambda node: node not in earlier)

    def _measurements(self, stack: int, workload: str) -> list[Measurement]:
        case = Case(workload, self._criteria.precision)
        return [sighting.measurement for sighting in self._evidence.sightings(stack, case)]

    def _measured_on(self, stack: int) -> list[str]:
        nodes = {
            measurement.node
            for workload in self._criteria.workloads
            for measurement in self._measurements(stack, workload)
            if measurement.node
        }
        return sorted(nodes)

    def _missing(
        self, workloads: Collection[str], rounds: int
    ) -> Iterator[tuple[RoundRequest, int]]:
        """A request for each chosen node and workload that lacks rounds, with how many it lacks."""
        for stack, chosen in self._chosen.items():
            still_up = [node for node in self._nodes(stack) if node in chosen]
            for node in still_up:
                for workload in self._criteria.workloads:
                    case = Case(workload, self._criteria.precision)
                    is_built = standing(self._evidence, stack, case).state != "untried"
                    done = [m for m in self._measurements(stack, workload) if m.node == node]
                    if workload in workloads and is_built and len(done) < rounds:
                        yield RoundRequest((stack,), workload, node=node), rounds - len(done)

    def _assess(self) -> _Assessment:
        found = _Assessment()
        for workload in self._criteria.workloads:
            case = Case(workload, self._criteria.precision)
            for before, after in pairwise(self._stacks):
                upgrade = Upgrade(case, before, after)
                states = [standing(self._evidence, end, case).state for end in (before, after)]
                if sorted(states) == ["broken", "works"]:
                    self._assess_failure(found, upgrade, is_lost=states[1] == "broken")
                elif not self._assess_times(found, upgrade) and states != ["broken", "broken"]:
                    found.undecided.append(upgrade)
        return found

    def _assess_times(self, found: _Assessment, upgrade: Upgrade) -> bool:
        """False if there are not yet the times to compare."""
        criteria = self._criteria
        before, after = (
            list(drivers.quotients(self._evidence, end, upgrade.case).values())
            for end in (upgrade.before, upgrade.after)
        )
        compared = drivers.compare(before, after)
        if not compared:
            return False
        change = compared if criteria.sign > 0 else -compared
        comparisons = len(criteria.workloads) * (len(self._stacks) - 1)
        decision = decide(change, criteria.threshold, comparisons)
        sought, opposite = criteria.kinds
        upgrade = replace(upgrade, ratio=compared.estimate)
        if decision == "found":
            upgrade = replace(upgrade, kind=sought)
            found.findings.append(self._finding(upgrade, sought, precision_specific=True))
        elif decision == "open":
            found.undecided.append(upgrade)
        else:
            _, highest = change.estimate.interval or (1, 1)
            found.bounds.append(highest)
            if decide(-change, criteria.threshold, comparisons) == "found":
                found.asides.append(replace(upgrade, kind=opposite))
        found.upgrades.append(upgrade)
        return True

    def _assess_failure(self, found: _Assessment, upgrade: Upgrade, *, is_lost: bool) -> None:
        broken = upgrade.after if is_lost else upgrade.before
        kind: Kind = "fails" if is_lost else "fixed"
        failure = standing(self._evidence, broken, upgrade.case).failure
        upgrade = replace(upgrade, kind=kind, failure=failure)
        if is_lost == (self._criteria.find == "regression"):
            control = standing(self._evidence, broken, Case(upgrade.case.workload, CONTROL))
            finding = self._finding(upgrade, kind, precision_specific=control.state == "works")
            found.findings.append(finding)
        else:
            found.asides.append(upgrade)

    def _finding(self, upgrade: Upgrade, kind: Kind, *, precision_specific: bool) -> Finding:
        before = self._measurements(upgrade.before, upgrade.case.workload)
        after = self._measurements(upgrade.after, upgrade.case.workload)
        has_one_node = any(len({m.node for m in side}) < 2 for side in (before, after))
        cause = Cause(
            component="driver",
            before=_drivers_seen(before),
            after=_drivers_seen(after),
            share=1.0,
            inseparable=("node",) if has_one_node else (),
        )
        return Finding(
            upgrade=upgrade, kind=kind, precision_specific=precision_specific, causes=(cause,)
        )


def _drivers_seen(measurements: Sequence[Measurement]) -> str:
    return ", ".join(sorted({measurement.driver or "?" for measurement in measurements}))
