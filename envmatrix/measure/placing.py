"""Which cases a round is to look into for the devices of their ops, and what is said of those."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from envmatrix.analysis.evidence import Evidence
from envmatrix.model.measurement import Case, RoundPlan, WorkerSpec
from envmatrix.model.results import Timing
from envmatrix.model.stack import StackSummary
from envmatrix.report import layout
from envmatrix.report.device_changes import some_ops


def with_placing(plan: RoundPlan, evidence: Evidence) -> RoundPlan:
    """On a GPU, each case is looked into once in each stack: in the first round that it runs."""
    if not plan.gpu:
        return plan
    launches = evidence.by(plan.metric)

    def is_new(spec: WorkerSpec, case: Case) -> bool:
        return all(seen.measurement.failure for seen in launches.sightings(spec.stack, case))

    workers = tuple(
        replace(spec, placed=tuple(case for case in spec.cases if is_new(spec, case)))
        for spec in plan.workers
    )
    return replace(plan, workers=workers)


def notes(stacks: Mapping[int, StackSummary], timings: Sequence[Timing]) -> Iterator[str]:
    """A note for each set of costly ops that a case ran on the CPU."""
    names: dict[tuple[Case, tuple[str, ...]], list[str]] = defaultdict(list)
    for timing in timings:
        if timing.host_ops:
            names[timing.case, timing.host_ops].append(stacks[timing.stack].name)
    for (case, ops), where in names.items():
        subject = case.workload + layout.in_precision(case.precision)
        yield f"In {', '.join(where)}, {subject} runs {some_ops(ops)} on the CPU."
