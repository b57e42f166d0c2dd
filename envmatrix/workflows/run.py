"""The benchmark table."""

from __future__ import annotations

from collections.abc import Sequence

from envmatrix.measure.benchmark_options import Method
from envmatrix.measure.session import open_bench
from envmatrix.measure.stack_pool import Roster
from envmatrix.model.results import Table
from envmatrix.model.stack import Stack
from envmatrix.report import documents
from envmatrix.workflows.pins import baselines
from envmatrix.workflows.workspace import Workspace


def run(
    workspace: Workspace, stacks: Sequence[Stack], method: Method, rounds: int, command: str
) -> Table:
    roster, numbers = Roster(workspace, stacks), range(len(stacks))
    essential = numbers if len(stacks) == 1 else ()
    with open_bench(
        workspace, roster, method, command, first=numbers, essential=essential, question="run"
    ) as bench:
        bench.announce_runs(len(stacks), rounds, at_least=False)
        bench.measure(numbers, method.names, rounds)
        table = bench.table(numbers)
        baselines.record(workspace, bench)
        measured = f"{len(stacks) - len(table.unmeasured)} of {len(stacks)} measured"
        bench.finish(measured, documents.table(table))
    return table
