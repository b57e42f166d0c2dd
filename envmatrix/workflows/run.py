"""The benchmark table."""

from __future__ import annotations

from collections.abc import Sequence

from envmatrix.analysis.timings import cases_of, rounds_wanted
from envmatrix.model.results import Table
from envmatrix.model.stack import Stack
from envmatrix.workflows.bench import Bench, Method
from envmatrix.workflows.roster import Roster
from envmatrix.workflows.workspace import Workspace


def run(
    workspace: Workspace, stacks: Sequence[Stack], method: Method, rounds: int, command: str
) -> Table:
    roster = Roster(workspace, stacks)
    bench, numbers = Bench(workspace, roster, method, command), range(len(stacks))
    try:
        roster.resolve(numbers, essential=numbers if len(stacks) == 1 else ())
        while wanted := rounds_wanted(
            bench.evidence, numbers, method.names, method.precision, rounds
        ):
            control = cases_of(wanted[0].workload, method.precision)[0]
            played = len(bench.evidence.sightings(wanted[0].stacks[0], control))
            bench.measure(wanted, rounds_after=max(rounds - played - 1, 0))
    finally:
        roster.release()
    table = bench.table(numbers)
    bench.folder.finish(f"{len(stacks) - len(table.unmeasured)} of {len(stacks)} measured")
    return table
