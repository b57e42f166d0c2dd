"""Measuring stacks side by side, for the benchmark table."""

from __future__ import annotations

from collections.abc import Sequence

from envmatrix.measure import scripts
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.long_look import Allowance
from envmatrix.measure.round_progress import announce_runs
from envmatrix.measure.session import open_session
from envmatrix.measure.table import tabulate
from envmatrix.measure.testbed import Testbed
from envmatrix.model.progress import Progress
from envmatrix.model.results import Table
from envmatrix.model.stack import Stack
from envmatrix.options import RunOptions
from envmatrix.report import documents
from envmatrix.workflows.pins import baselines
from envmatrix.workflows.setup import measuring
from envmatrix.workflows.setup.stacks import StackReader
from envmatrix.workflows.setup.toolchain import Toolchain

_LONG_LOOK_SECONDS = 60


def run(options: RunOptions, progress: Progress, command_line: str) -> Table:
    stacks = StackReader(options, progress).all(options.stacks, options.matrix)
    benchmark = measuring.benchmark_options(options)
    with measuring.open_testbed(Toolchain.of(options, progress), options, command_line) as testbed:
        return scripts.measured_rightly(
            benchmark, lambda own: _run(testbed, stacks, own, options, command_line), progress
        )


def _run(
    testbed: Testbed,
    stacks: Sequence[Stack],
    benchmark: BenchmarkOptions,
    options: RunOptions,
    command_line: str,
) -> Table:
    numbers = range(len(stacks))
    followed = [case for name in benchmark.followed for case in benchmark.cases(name)]
    with open_session(
        testbed,
        stacks,
        benchmark,
        command_line=command_line,
        question="run",
        essential=numbers if len(stacks) == 1 else (),
        long_allowance=Allowance(_LONG_LOOK_SECONDS, followers=len(stacks) * len(followed)),
        checks_scripts=True,
    ) as session:
        announce_runs(
            testbed.progress, benchmark, stacks=len(stacks), rounds=options.rounds, at_least=False
        )
        session.measure(numbers, session.benchmark.names, options.rounds)
        table = tabulate(session, numbers)
        baselines.record(session)
        answer = f"{len(stacks) - len(table.unmeasured)} of {len(stacks)} measured"
        session.finish(answer, documents.table(table))
    return table
