"""Running the rounds that a search asks for."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

from envmatrix.analysis.decide import FEWEST_ROUNDS
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.search import Search
from envmatrix.analysis.symptom import OutOfBudget
from envmatrix.measure.session import Session
from envmatrix.model.choices import Direction
from envmatrix.model.results import Verdict


@dataclass(frozen=True, kw_only=True)
class Searched:
    """A search ends with a verdict on the stacks of its path."""

    verdict: Verdict
    path: tuple[int, ...]
    is_cut_short: bool  # the budget ended before the questions did
    notes: tuple[str, ...] = ()


def criteria_for(session: Session, threshold: float, find: Direction = "regression") -> Criteria:
    benchmark = session.benchmark
    return Criteria(
        workloads=benchmark.names,
        precision=benchmark.precision,
        find=find,
        threshold=threshold,
        metric=benchmark.metric,
        followed=benchmark.followed,
        others=len(benchmark.reserve),
        alone=session.only_alone,
        confirm_alone=bool(session.testbed.gpu),
    )


def run_search(session: Session, search: Search) -> Searched:
    """Run the rounds that the search asks for, until it asks for none or the budget ends."""
    benchmark = session.benchmark
    rounds_of: Counter[str | None] = Counter()  # by the key of the workloads that share a worker

    def worker_key(workload: str) -> str | None:
        return benchmark.workload(workload).worker_key

    while True:
        search.criteria = replace(search.criteria, alone=session.only_alone)
        # Once half of the budget is gone, what is only for a note must leave time for the causes.
        verdict, requests = search.assess(session.evidence, hurried=session.is_past_half_time)
        session.pool.resolve(search.visited)
        requests = list(filter(session.long_look.affords, requests))
        if not requests:
            return Searched(verdict=verdict, path=tuple(search.visited), is_cut_short=False)
        # Workloads that cannot share a round take turns at the budget.
        requests.sort(key=lambda request: rounds_of[worker_key(request.workload)])
        first = requests[0]
        rounds_of[worker_key(first.workload)] += 1
        done = len(session.evidence.sightings(first.stacks[-1], benchmark.cases_for(first)[-1]))
        try:
            session.ask(
                *requests,
                rounds_after=max(FEWEST_ROUNDS - done - 1, 0),
                threshold=search.criteria.threshold,
            )
        except OutOfBudget:
            # A long look that is cut short is only a note.
            is_cut_short = not all(request.is_long for request in requests)
            return Searched(verdict=verdict, path=tuple(search.visited), is_cut_short=is_cut_short)
