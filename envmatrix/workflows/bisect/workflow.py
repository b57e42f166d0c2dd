"""From a path of stacks to a verdict, its causes and a way out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from envmatrix.analysis.decide import FEWEST_ROUNDS
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.search import Search
from envmatrix.analysis.symptom import OutOfBudget
from envmatrix.measure import caveats
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.session import Session, open_session
from envmatrix.measure.stack_pool import StackPool
from envmatrix.model import units
from envmatrix.model.results import Bisection, Direction, Verdict
from envmatrix.report import documents
from envmatrix.workflows.bisect import drivers, workload_dependencies
from envmatrix.workflows.bisect.release_range import ReleaseRange
from envmatrix.workflows.bisect.root_cause import RootCauseSearch
from envmatrix.workflows.pins import baselines
from envmatrix.workflows.workspace import Workspace


@dataclass(frozen=True)
class Goal:
    """What to look for, and for how long."""

    find: Direction = "regression"
    threshold: float = 0.2
    budget: float = 600  # seconds of measuring
    causes: bool = True


def bisect(
    workspace: Workspace, route: ReleaseRange, method: BenchmarkOptions, goal: Goal, command: str
) -> Bisection:
    route = workload_dependencies.carried_along(workspace, route, method)
    pool, last = StackPool(workspace, route.stacks), len(route.stacks) - 1
    question = Criteria(
        method.names,
        precision=method.precision,
        find=goal.find,
        threshold=goal.threshold,
        metric=method.metric,
        confirm_alone=bool(workspace.gpu),
    )
    search = Search(len(route.stacks), question)
    is_of_drivers = drivers.is_across_nodes(workspace, route, method)
    order = list(range(len(route.stacks)) if is_of_drivers else search.visited)
    with open_session(
        workspace,
        pool,
        method,
        command,
        first=order,
        essential=(0, last),
        question=goal.find,
    ) as session:
        session.budget = goal.budget
        session.announce_runs(len(order), FEWEST_ROUNDS, at_least=True)
        if is_of_drivers:
            across = drivers.DriverSearch(workspace, session, question)
            (verdict, is_cut_short), notes = across.run(), [*across.notes()]
        else:
            (verdict, is_cut_short), notes = _search(session, search), []
            order = list(search.visited)
        path = tuple(order)
        notes += _notes(pool, path, goal, is_cut_short)
        if goal.causes and verdict.findings and not is_of_drivers:
            inquiry = RootCauseSearch(workspace, session, search.criteria, route, order)
            verdict = inquiry.pursue(verdict)
            notes += inquiry.notes
            order = inquiry.order
        table = session.table(order, notes)
        baselines.record(workspace, session, verdict)
        result = Bisection(
            verdict=verdict,
            table=replace(table, notes=(*caveats.slower_all_along(table), *table.notes)),
            find=goal.find,
            threshold=goal.threshold,
            excluded=route.excluded,
            is_cut_short=is_cut_short,
            path=path,
        )
        session.finish(verdict.answer, documents.bisection(result))
    return result


def _search(session: Session, search: Search) -> tuple[Verdict, bool]:
    """The verdict, and whether the budget ended before the questions did."""
    played: Counter[str | None] = Counter()
    while True:
        search.criteria = replace(search.criteria, alone=session.only_alone)
        # Notes must leave time for the causes.
        verdict, requests = search.assess(
            session.evidence, hurried=session.spent > session.budget / 2
        )
        session.pool.resolve(search.visited)
        if not requests:
            return verdict, False
        # Workloads that cannot share a round take turns at the budget.
        requests.sort(
            key=lambda request: played[session.method.workload(request.workload).worker_key]
        )
        played[session.method.workload(requests[0].workload).worker_key] += 1
        seen = session.evidence.sightings(
            requests[0].stacks[-1], session.method.cases(requests[0])[-1]
        )
        try:
            session.ask(*requests, rounds_after=max(FEWEST_ROUNDS - len(seen) - 1, 0))
        except OutOfBudget:
            return verdict, True


def _notes(pool: StackPool, path: tuple[int, ...], goal: Goal, is_cut_short: bool) -> Iterator[str]:
    if is_cut_short:
        yield f"The budget of {units.duration(goal.budget)} ended before every step was decided."
    if passed := [pool.stacks[n].name for n in range(pool.given) if n not in path]:
        names = ", ".join(passed) if len(passed) <= 12 else f"the {len(passed)} other stacks"
        yield f"The range is long, so it was sampled. A fault confined to {names} would be missed."
    pythons = dict.fromkeys(pool.locks[n].python for n in path if n in pool.locks)
    if len(pythons) > 1:
        yield f"Python changes along the range too: {', '.join(pythons)}."
