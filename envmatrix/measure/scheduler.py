"""Which of the requested stacks share a round."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from envmatrix.analysis.evidence import Evidence
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.stack_pool import StackPool
from envmatrix.model.measurement import CONTROL, Case, Round, RoundRequest


@dataclass(frozen=True)
class Group:
    """The stacks of one round, each with its cases."""

    cases: dict[int, list[Case]]
    alone: bool
    driver: str | None
    node: str | None


class Scheduler:
    def __init__(self, pool: StackPool, method: BenchmarkOptions, capacity: int) -> None:
        self.notes: dict[str, None] = {}
        self._pool = pool
        self._method = method
        self._capacity = capacity

    @property
    def only_alone(self) -> bool:
        return self._capacity < 2 or self._method.needs_solitude

    def seat(self, requests: Sequence[RoundRequest], only_first: bool) -> list[Group]:
        """Rounds that serve all the requests, or only the round that the first is in."""
        method, pool = self._method, self._pool
        alike: dict[tuple[bool, str | None, str | None, str | None], list[RoundRequest]] = {}
        for request in requests:
            driver = next(filter(None, map(pool.driver, request.stacks)), None)
            company = method.workload(request.workload).worker_key
            alike.setdefault((request.alone, driver, request.node, company), []).append(request)
        if requests[0].alone and self._capacity < 2:
            self.notes["Workers ran one after another, which is noisier than taking turns."] = None

        def order(case: Case) -> tuple[int, bool, str]:
            return method.names.index(case.workload), case.precision != CONTROL, case.precision

        groups = []
        for (alone, driver, node, _), own in alike.items():
            for seats in self._packed(own, only_first):
                cases = {stack: sorted(seats[stack], key=order) for stack in sorted(seats)}
                groups.append(Group(cases, alone, driver, node))
            if only_first:
                return groups
        return self._on_disk(groups)

    def _packed(self, requests: list[RoundRequest], only_first: bool) -> list[dict[int, set[Case]]]:
        """A request joins the first round or the last, so the cost grows only with their number."""
        rounds: list[dict[int, set[Case]]] = [{}]
        placed: dict[tuple[int, ...], dict[int, set[Case]]] = {}
        for request in requests:
            if request.stacks not in placed:
                for seats in (rounds[0], rounds[-1], {}):
                    joined = seats.keys() | set(request.stacks)
                    if not 0 < len(seats) < len(joined) or self._fits(joined, request.alone):
                        break
                if not (seats or seats is rounds[0] or only_first):
                    rounds.append(seats)
                placed[request.stacks] = seats
            for stack in request.stacks:
                placed[request.stacks].setdefault(stack, set()).update(self._method.cases(request))
        return rounds

    def _on_disk(self, groups: list[Group]) -> list[Group]:
        """As many as can be built at once. The others are asked for again."""
        pool = self._pool
        while len(groups) > 1:
            if pool.fits_on_disk({s for group in groups for s in group.cases} - {*pool.failures}):
                break
            groups = groups[: len(groups) // 2]
        return groups

    def shrink(self, measured: Round, evidence: Evidence, on_gpu: bool) -> bool:
        """Seat fewer from now on, if workers have failed for being together."""
        if not measured.alone:
            crowded = any(m.failure and m.failure.kind == "memory" for m in measured.measurements)
        else:
            # A GPU that is short of memory fails in many ways. They show by passing when alone.
            passed = (m for m in measured.measurements if not m.failure)
            crowded = (on_gpu and not self.only_alone) and any(
                seen and all(s.measurement.failure and not s.alone for s in seen)
                for seen in (evidence.sightings(m.stack, m.case) for m in passed)
            )
        if crowded and self._capacity > 1:
            workers = len({measurement.stack for measurement in measured.measurements})
            self._capacity = 2 if min(self._capacity, workers) > 2 else 1
            return True
        return False

    def _fits(self, stacks: set[int], alone: bool) -> bool:
        if not (alone or self._method.needs_solitude) and len(stacks) > self._capacity:
            limit = f"{self._capacity} workers fit" if self._capacity > 1 else "one worker fits"
            self.notes[f"Only {limit} at a time, so the stacks ran in groups."] = None
            return False
        if not self._pool.fits_on_disk(stacks - self._pool.failures.keys()):
            self.notes["The disk cannot hold every stack at once, so they ran in groups."] = None
            return False
        return True
