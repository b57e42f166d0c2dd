"""The rounds of a `check`, and the verdict on each workload of the evidence."""

from __future__ import annotations

from collections.abc import Iterator

from envmatrix.analysis import holding, side_changes
from envmatrix.analysis.decide import standing
from envmatrix.analysis.search import Search
from envmatrix.analysis.timings import timings
from envmatrix.measure.searching import criteria_for, run_search
from envmatrix.measure.session import Session
from envmatrix.model.measurement import CONTROL, Case, Failure, RoundRequest
from envmatrix.model.pin import Baseline, Gain, Holding, Recheck
from envmatrix.model.results import Estimate, SideChange, Upgrade, Verdict

EARLIER_STACK = 0  # its number, in a session that has two


class Rechecks:
    """This judges the session's last stack by the earlier one beside it, and by its speed-ups.

    Only the earlier stack can show that an update is slower in every precision. Only the pinned
    speed-up can show that the host has changed for both.
    """

    def __init__(
        self, session: Session, baseline: Baseline, threshold: float, *, needs_earlier: bool
    ) -> None:
        """With `needs_earlier`, nothing holds unless the earlier stack ran too."""
        self.stack = session.pool.given - 1
        self._session = session
        self._threshold = threshold
        self._needs_earlier = needs_earlier
        self._gains = dict(zip(session.benchmark.names, baseline.results, strict=True))
        self._launches = session.evidence.by(session.benchmark.metric)  # followed or not
        self._is_same_hardware = session.testbed.site.host.hardware == baseline.host.hardware
        self._beside: Verdict | None = None

    def measure(self) -> tuple[Recheck, ...]:
        """Measure each workload until it is decided, or has had the most rounds."""
        if self.stack != EARLIER_STACK:
            criteria = criteria_for(self._session, self._threshold)
            self._beside = run_search(self._session, Search(2, criteria)).verdict
        while undecided := [name for name in self._gains if self._needs_round(name)]:
            requests = [RoundRequest(self._stacks_for(name), name) for name in undecided]
            rounds_after = max(holding.FEWEST_ROUNDS - self._rounds(undecided[0]) - 1, 0)
            self._session.ask(*requests, rounds_after=rounds_after)
        return tuple(self._recheck(name, gain) for name, gain in self._gains.items())

    def side_changes(self) -> Iterator[SideChange]:
        benchmark = self._session.benchmark
        for name in benchmark.followed if self._beside else ():
            path = (EARLIER_STACK, self.stack)
            yield from side_changes.of_case(self._session.evidence, self._case(name), path)

    def _recheck(self, workload: str, gain: Gain) -> Recheck:
        failure = self._failure(workload)
        upgrade = self._upgrade(workload)
        states = {self._by_speedup(workload), self._by_earlier(workload)}
        state = next(state for state in holding.WORST_FIRST if state in states)
        return Recheck(
            gain,
            "lost" if failure else state,
            None if failure else self._speedup(self.stack, workload),
            failure,
            upgrade=upgrade,
        )

    def _needs_round(self, workload: str) -> bool:
        is_lost = self._failure(workload) or self._by_earlier(workload) == "lost"
        is_open = not is_lost and self._by_speedup(workload) == "inconclusive"
        return is_open and self._rounds(workload) < holding.MOST_ROUNDS

    def _by_earlier(self, workload: str) -> Holding:
        if not self._beside:
            return "holds"
        upgrade = self._upgrade(workload)
        if upgrade and upgrade.kind:
            return "lost"
        if any(one.case.workload == workload for one in self._beside.undecided):
            return "inconclusive"
        return "holds" if upgrade or not self._needs_earlier else "inconclusive"

    def _by_speedup(self, workload: str) -> Holding:
        """If the earlier stack keeps the speed-up and is no faster, fp32 has merely caught up."""
        pinned = self._gains[workload].estimate
        if not (pinned and self._is_same_hardware):
            runs = standing(self._launches, self.stack, self._case(workload)).state == "works"
            return "holds" if runs else "inconclusive"
        states = {
            holding.holding(pinned, self._speedup(stack, workload), self._threshold)
            for stack in self._stacks_for(workload)
        }
        return next(state for state in reversed(holding.WORST_FIRST) if state in states)

    def _upgrade(self, workload: str) -> Upgrade | None:
        """What the update did to a workload: a finding, or else its ratio if it has one."""
        if not self._beside:
            return None
        found = [finding.upgrade for finding in self._beside.findings]
        compared = [upgrade for upgrade in self._beside.upgrades if upgrade.ratio]
        return next((u for u in (*found, *compared) if u.case == self._case(workload)), None)

    def _stacks_for(self, workload: str) -> tuple[int, ...]:
        return (EARLIER_STACK, self.stack) if self._upgrade(workload) else (self.stack,)

    def _failure(self, workload: str) -> Failure | None:
        cases = [self._case(workload)]
        if self._gains[workload].speedup:
            cases.append(Case(workload, CONTROL))
        found = (standing(self._launches, self.stack, case) for case in cases)
        return next((one.failure for one in found if one.state in ("broken", "untried")), None)

    def _speedup(self, stack: int, workload: str) -> Estimate | None:
        measured = timings(self._launches, [stack], [workload], self._session.benchmark.precision)
        return next((timing.speedup for timing in measured if timing.speedup), None)

    def _rounds(self, workload: str) -> int:
        return len(self._launches.sightings(self.stack, self._case(workload)))

    def _case(self, workload: str) -> Case:
        return Case(workload, self._session.benchmark.precision)
