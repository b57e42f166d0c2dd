"""The benchmark table."""

from __future__ import annotations

from collections.abc import Sequence

from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.session import open_session
from envmatrix.measure.stack_pool import StackPool
from envmatrix.model.results import Table
from envmatrix.model.stack import Stack
from envmatrix.report import documents
from envmatrix.workflows.pins import baselines
from envmatrix.workflows.workspace import Workspace


def run(
    workspace: Workspace,
    stacks: Sequence[Stack],
    method: BenchmarkOptions,
    rounds: int,
    command: str,
) -> Table:
    pool, numbers = StackPool(workspace, stacks), range(len(stacks))
    essential = numbers if len(stacks) == 1 else ()
    with open_session(
        workspace, pool, method, command, first=numbers, essential=essential, question="run"
    ) as session:
        session.announce_runs(len(stacks), rounds, at_least=False)
        session.measure(numbers, method.names, rounds)
        table = session.table(numbers)
        baselines.record(workspace, session)
        measured = f"{len(stacks) - len(table.unmeasured)} of {len(stacks)} measured"
        session.finish(measured, documents.table(table))
    return table
