"""Which of the requested stacks share the next round."""

from __future__ import annotations

from collections.abc import Sequence

from envmatrix.analysis.evidence import Evidence
from envmatrix.model.measurement import CONTROL, Case, Request, Round
from envmatrix.workflows.method import Method
from envmatrix.workflows.roster import Roster


class Seating:
    def __init__(self, roster: Roster, method: Method, capacity: int) -> None:
        self.notes: dict[str, None] = {}
        self._roster = roster
        self._method = method
        self._capacity = capacity

    @property
    def only_alone(self) -> bool:
        return self._capacity < 2 or self._method.needs_solitude

    def seat(self, requests: Sequence[Request]) -> dict[int, list[Case]]:
        """The cases of each stack, for the first request and all others that can join it."""
        method, first = self._method, requests[0]
        company = method.workload(first.workload).company
        seats: dict[int, set[Case]] = {}
        refused: set[tuple[int, ...]] = set()
        for request in requests:
            if (request.alone, method.workload(request.workload).company) != (first.alone, company):
                continue
            joined = seats.keys() | set(request.stacks)
            grows = 0 < len(seats) < len(joined)
            if grows and (request.stacks in refused or not self._fits(joined, first.alone)):
                refused.add(request.stacks)
                continue
            for stack in request.stacks:
                seats.setdefault(stack, set()).update(method.cases(request))
        if first.alone and self._capacity < 2:
            self.notes["Workers ran one after another, which is noisier than taking turns."] = None

        def order(case: Case) -> tuple[int, bool, str]:
            return method.names.index(case.workload), case.precision != CONTROL, case.precision

        return {stack: sorted(seats[stack], key=order) for stack in sorted(seats)}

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
        if not self._roster.fits_on_disk(stacks - self._roster.failures.keys()):
            self.notes["The disk cannot hold every stack at once, so they ran in groups."] = None
            return False
        return True
