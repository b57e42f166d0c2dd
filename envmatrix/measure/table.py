"""A session's evidence as the benchmark table."""

from __future__ import annotations

import os
from collections.abc import Iterable

from envmatrix.analysis.timings import timings, with_mean_steps
from envmatrix.measure import caveats, placing
from envmatrix.measure.session import Session
from envmatrix.model.measurement import Workload
from envmatrix.model.results import Table
from envmatrix.model.secrets import redact_command


def tabulate(session: Session, stacks: Iterable[int], notes: Iterable[str] = ()) -> Table:
    """The table of these stacks, in this order. The `notes` come before the session's own."""
    benchmark = session.benchmark
    testbed = session.testbed
    summaries = {number: session.pool.summary(number) for number in stacks}
    found = timings(session.evidence, summaries, benchmark.names, benchmark.precision)
    found = with_mean_steps(session.evidence, found)
    return Table(
        run=session.log.name,
        folder=str(session.log.folder.path),
        device=testbed.device,
        gpu=testbed.gpu,
        precision=benchmark.precision,
        metric=benchmark.metric,
        workloads=benchmark.names,
        stacks=summaries,
        timings=tuple(found),
        rounds=session.log.rounds,
        seconds=session.elapsed,
        notes=(
            *notes,
            *session.notes,
            *placing.notes(summaries, found),
            *caveats.of_run(summaries, found, benchmark, testbed.gpu),
        ),
        commands={workload.name: _as_typed(workload) for workload in benchmark.workloads},
    )


def _as_typed(workload: Workload) -> tuple[str, ...]:
    """The words that run a workload by hand. A model's file and a notebook have none."""
    if not workload.command or (workload.path and not workload.path.endswith(".py")):
        return ()
    if workload.path:
        return ("python", os.path.relpath(workload.path))
    return tuple(redact_command(workload.command.arguments))
