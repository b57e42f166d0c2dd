"""From a path of stacks to a verdict."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from envmatrix.analysis.decide import FEWEST_ROUNDS
from envmatrix.analysis.judge import Question
from envmatrix.analysis.search import Search
from envmatrix.matrix.expand import Expansion
from envmatrix.model import units
from envmatrix.model.measurement import Case
from envmatrix.model.results import Bisection, Direction, Verdict
from envmatrix.workflows import caveats
from envmatrix.workflows.bench import Bench, Method
from envmatrix.workflows.roster import Roster
from envmatrix.workflows.workspace import Workspace


@dataclass(frozen=True)
class Goal:
    """What to look for, and for how long."""

    find: Direction = "regression"
    threshold: float = 0.2
    budget: float = 600  # seconds of measuring


def bisect(
    workspace: Workspace, route: Expansion, method: Method, goal: Goal, command: str
) -> Bisection:
    roster = Roster(workspace, route.stacks)
    bench = Bench(workspace, roster, method, command)
    question = Question(
        method.names, method.precision, goal.find, goal.threshold, confirm_alone=bool(workspace.gpu)
    )
    search = Search(len(route.stacks), question)
    try:
        roster.resolve(search.visited, essential=(0, len(route.stacks) - 1))
        verdict, is_cut_short = _search(bench, search, goal.budget)
    finally:
        roster.release()
    notes = list(_notes(roster, search, goal, is_cut_short))
    table = bench.table(search.visited, notes)
    table = replace(table, notes=(*caveats.slower_all_along(table), *table.notes))
    bench.folder.finish(verdict.answer)
    return Bisection(verdict, table, goal.find, goal.threshold, route.excluded, is_cut_short)


def _search(bench: Bench, search: Search, budget: float) -> tuple[Verdict, bool]:
    """The verdict, and whether the budget ended before the questions did."""
    while True:
        search.question = replace(search.question, alone=bench.only_alone)
        verdict, requests = search.assess(bench.evidence)
        if not requests or bench.measuring >= budget:
            return verdict, bool(requests)
        first = requests[0]
        seen = bench.evidence.sightings(
            first.stacks[-1], Case(first.workload, bench.method.precision)
        )
        bench.measure(requests, rounds_after=max(FEWEST_ROUNDS - len(seen) - 1, 0))


def _notes(roster: Roster, search: Search, goal: Goal, is_cut_short: bool) -> Iterator[str]:
    if is_cut_short:
        yield f"The budget of {units.duration(goal.budget)} ended before every step was decided."
    if passed := [s.name for n, s in enumerate(roster.stacks) if n not in search.visited]:
        names = ", ".join(passed) if len(passed) <= 12 else f"{len(passed)} stacks"
        yield f"The range is long, so it was sampled. A fault confined to {names} would be missed."
    pythons = dict.fromkeys(roster.locks[n].python for n in search.visited if n in roster.locks)
    if len(pythons) > 1:
        yield f"Python changes along the range too: {', '.join(pythons)}."
