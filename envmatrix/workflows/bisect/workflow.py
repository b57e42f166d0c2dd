"""From a path of stacks to a verdict, its causes and a way out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from envmatrix.analysis.decide import FEWEST_ROUNDS
from envmatrix.analysis.judge import Question
from envmatrix.analysis.search import Search
from envmatrix.analysis.symptom import OutOfBudget
from envmatrix.measure import caveats
from envmatrix.measure.benchmark_options import Method
from envmatrix.measure.session import Bench, open_bench
from envmatrix.measure.stack_pool import Roster
from envmatrix.model import units
from envmatrix.model.results import Bisection, Direction, Verdict
from envmatrix.report import documents
from envmatrix.workflows.bisect import drivers, workload_dependencies
from envmatrix.workflows.bisect.release_range import Route
from envmatrix.workflows.bisect.root_cause import Inquiry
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
    workspace: Workspace, route: Route, method: Method, goal: Goal, command: str
) -> Bisection:
    route = workload_dependencies.carried_along(workspace, route, method)
    roster, last = Roster(workspace, route.stacks), len(route.stacks) - 1
    question = Question(
        method.names,
        method.precision,
        goal.find,
        goal.threshold,
        method.metric,
        confirm_alone=bool(workspace.gpu),
    )
    search = Search(len(route.stacks), question)
    is_of_drivers = drivers.is_across_nodes(workspace, route, method)
    order = list(range(len(route.stacks)) if is_of_drivers else search.visited)
    with open_bench(
        workspace,
        roster,
        method,
        command,
        first=order,
        essential=(0, last),
        question=goal.find,
    ) as bench:
        bench.budget = goal.budget
        bench.announce_runs(len(order), FEWEST_ROUNDS, at_least=True)
        if is_of_drivers:
            across = drivers.DriverSearch(workspace, bench, question)
            (verdict, is_cut_short), notes = across.run(), [*across.notes()]
        else:
            (verdict, is_cut_short), notes = _search(bench, search), []
            order = list(search.visited)
        path = tuple(order)
        notes += _notes(roster, path, goal, is_cut_short)
        if goal.causes and verdict.findings and not is_of_drivers:
            inquiry = Inquiry(workspace, bench, search.question, route, order)
            verdict = inquiry.pursue(verdict)
            notes += inquiry.notes
            order = inquiry.order
        table = bench.table(order, notes)
        baselines.record(workspace, bench, verdict)
        result = Bisection(
            verdict,
            replace(table, notes=(*caveats.slower_all_along(table), *table.notes)),
            goal.find,
            goal.threshold,
            route.excluded,
            is_cut_short,
            path,
        )
        bench.finish(verdict.answer, documents.bisection(result))
    return result


def _search(bench: Bench, search: Search) -> tuple[Verdict, bool]:
    """The verdict, and whether the budget ended before the questions did."""
    played: Counter[str | None] = Counter()
    while True:
        search.question = replace(search.question, alone=bench.only_alone)
        # Notes must leave time for the causes.
        verdict, requests = search.assess(bench.evidence, hurried=bench.spent > bench.budget / 2)
        bench.roster.resolve(search.visited)
        if not requests:
            return verdict, False
        # Workloads that cannot share a round take turns at the budget.
        requests.sort(key=lambda request: played[bench.method.workload(request.workload).company])
        played[bench.method.workload(requests[0].workload).company] += 1
        seen = bench.evidence.sightings(requests[0].stacks[-1], bench.method.cases(requests[0])[-1])
        try:
            bench.ask(*requests, rounds_after=max(FEWEST_ROUNDS - len(seen) - 1, 0))
        except OutOfBudget:
            return verdict, True


def _notes(roster: Roster, path: tuple[int, ...], goal: Goal, is_cut_short: bool) -> Iterator[str]:
    if is_cut_short:
        yield f"The budget of {units.duration(goal.budget)} ended before every step was decided."
    if passed := [roster.stacks[n].name for n in range(roster.given) if n not in path]:
        names = ", ".join(passed) if len(passed) <= 12 else f"the {len(passed)} other stacks"
        yield f"The range is long, so it was sampled. A fault confined to {names} would be missed."
    pythons = dict.fromkeys(roster.locks[n].python for n in path if n in roster.locks)
    if len(pythons) > 1:
        yield f"Python changes along the range too: {', '.join(pythons)}."
