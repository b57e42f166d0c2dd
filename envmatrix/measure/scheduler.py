"""Which of the requested stacks share a round."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from envmatrix.analysis.evidence import Evidence
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.notes import RunNotes
from envmatrix.measure.stack_pool import StackPool
from envmatrix.model.measurement import CONTROL, Case, Round, RoundRequest

_CasesOfStacks = dict[int, set[Case]]


@dataclass(frozen=True, kw_only=True)
class ScheduledRound:
    """These stacks are to be measured together, each with its cases."""

    cases: dict[int, list[Case]]
    alone: bool
    driver: str | None
    node: str | None


class _Constraints(NamedTuple):
    """Requests can share a round only if they agree in all of these."""

    alone: bool
    driver: str | None
    node: str | None
    worker_key: str | None


class Scheduler:
    """The scheduler packs requests into rounds that fit the host's memory and the disk.

    `capacity` is how many workers fit side by side. It shrinks if they run out of memory.
    """

    def __init__(self, pool: StackPool, benchmark: BenchmarkOptions, capacity: int) -> None:
        self.notes = RunNotes()
        self._pool = pool
        self._benchmark = benchmark
        self._capacity = capacity

    @property
    def only_alone(self) -> bool:
        """Whether workers can only run one after another."""
        return self._capacity < 2 or self._benchmark.runs_alone

    def schedule(
        self, requests: Sequence[RoundRequest], *, only_first: bool
    ) -> list[ScheduledRound]:
        """Rounds that serve all the requests, or only the round that the first is in."""
        compatible = defaultdict(list)
        for request in requests:
            compatible[self._constraints(request)].append(request)
        if requests[0].alone and self._capacity < 2:
            self.notes.add("Workers ran one after another, which is noisier than taking turns.")
        rounds = []
        for constraints, own in compatible.items():
            for cases in self._packed(own, only_first=only_first):
                rounds.append(self._scheduled(cases, constraints))
            if only_first:
                return rounds
        return self._those_on_disk(rounds)

    def shrink(self, measured: Round, evidence: Evidence, *, on_gpu: bool) -> bool:
        """Schedule fewer workers from now on, if some have failed for being together."""
        if measured.alone:
            was_crowded = on_gpu and not self.only_alone and _passes_only_alone(measured, evidence)
        else:
            was_crowded = ran_out_of_memory(measured)
        if not was_crowded or self._capacity <= 1:
            return False
        workers = len({measurement.stack for measurement in measured.measurements})
        self._capacity = 2 if min(self._capacity, workers) > 2 else 1
        return True

    def _constraints(self, request: RoundRequest) -> _Constraints:
        drivers = (self._pool.driver(stack) for stack in request.stacks)
        return _Constraints(
            alone=request.alone,
            driver=next((driver for driver in drivers if driver), None),
            node=request.node,
            worker_key=self._benchmark.workload(request.workload).worker_key,
        )

    def _scheduled(self, cases: _CasesOfStacks, constraints: _Constraints) -> ScheduledRound:
        names = [workload.name for workload in self._benchmark.all_workloads]

        def control_first(case: Case) -> tuple[int, bool, str]:
            return names.index(case.workload), case.precision != CONTROL, case.precision

        return ScheduledRound(
            cases={stack: sorted(cases[stack], key=control_first) for stack in sorted(cases)},
            alone=constraints.alone,
            driver=constraints.driver,
            node=constraints.node,
        )

    def _packed(self, requests: list[RoundRequest], *, only_first: bool) -> list[_CasesOfStacks]:
        """A request joins the first round or the last, so the cost grows only with their number."""
        rounds: list[_CasesOfStacks] = [{}]
        round_of: dict[tuple[int, ...], _CasesOfStacks] = {}
        for request in requests:
            if request.stacks not in round_of:
                if self._can_join(rounds[0], request):
                    round_of[request.stacks] = rounds[0]
                elif self._can_join(rounds[-1], request):
                    round_of[request.stacks] = rounds[-1]
                else:
                    round_of[request.stacks] = {}
                    if not only_first:
                        rounds.append(round_of[request.stacks])
            cases = self._benchmark.cases_for(request)
            for stack in request.stacks:
                round_of[request.stacks].setdefault(stack, set()).update(cases)
        return rounds

    def _can_join(self, cases: _CasesOfStacks, request: RoundRequest) -> bool:
        """An empty round takes any request, since the stacks of one are never parted."""
        stacks = cases.keys() | set(request.stacks)
        if not cases or len(stacks) == len(cases):
            return True
        take_turns = not (request.alone or self._benchmark.runs_alone)
        if take_turns and len(stacks) > self._capacity:
            limit = f"{self._capacity} workers fit" if self._capacity > 1 else "one worker fits"
            self.notes.add(f"Only {limit} at a time, so the stacks ran in groups.")
            return False
        if not self._pool.fits_on_disk(stacks):
            self.notes.add("The disk cannot hold every stack at once, so they ran in groups.")
            return False
        return True

    def _those_on_disk(self, rounds: list[ScheduledRound]) -> list[ScheduledRound]:
        """As many rounds as can be built at once. The others will be asked for again."""
        while len(rounds) > 1:
            if self._pool.fits_on_disk({stack for one in rounds for stack in one.cases}):
                break
            rounds = rounds[: len(rounds) // 2]
        return rounds


def ran_out_of_memory(measured: Round) -> bool:
    """Whether a worker ran out of memory while others were beside it."""
    failures = (measurement.failure for measurement in measured.measurements)
    return not measured.alone and any(failure and failure.kind == "memory" for failure in failures)


def _passes_only_alone(measured: Round, evidence: Evidence) -> bool:
    """A GPU that is short of memory fails in many ways. They show by passing when alone."""
    for passed in measured.measurements:
        if passed.failure:
            continue
        earlier = evidence.sightings(passed.stack, passed.case)
        if earlier and all(seen.measurement.failure and not seen.alone for seen in earlier):
            return True
    return False
