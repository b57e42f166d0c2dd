"""What a reader should know of how a script was measured."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.model.measurement import AS_IS, DTYPES, Workload
from envmatrix.model.results import Timing
from envmatrix.model.stack import StackSummary
from envmatrix.report import layout


def of_run(
    stacks: Mapping[int, StackSummary], timings: Sequence[Timing], benchmark: BenchmarkOptions
) -> Iterator[str]:
    for workload in benchmark.workloads:
        own = [t for t in timings if t.case.workload == workload.name and t.latest.steps]
        if workload.is_script and own:
            yield from _of_loop(workload, own)
            yield from _of_precision(workload, own)
            yield from _of_late_errors(workload, own, stacks)


def _of_loop(workload: Workload, timings: Sequence[Timing]) -> Iterator[str]:
    seen = [(timing.latest.script, timing.latest.steps or 0) for timing in timings]
    loops = " and ".join(dict.fromkeys(facts.loop for facts, _ in seen if facts and facts.loop))
    if any(facts and facts.is_predicting for facts, _ in seen):
        yield f"{workload.name} took no training step, so it was timed by its model's calls."
    elif loops:
        yield (
            f"{workload.name} was timed at the steps of its {loops}, with its data loading. The "
            "framework's saves were skipped, and it was stopped before it wrote anything after "
            "its loop. Any other file that it writes before or within its loop was written."
        )
    if ends := [steps for facts, steps in seen if facts and facts.has_ended]:
        yield f"{workload.name} ends after {layout.counted(max(ends), 'step')}."
    if workload.is_distributed:
        yield f"{workload.name} is distributed: it ran alone, and was timed at its first rank."


def _of_precision(workload: Workload, timings: Sequence[Timing]) -> Iterator[str]:
    dtypes = {timing.latest.dtype for timing in timings if timing.latest.dtype}
    precisions = {timing.case.precision for timing in timings}
    if precisions == {AS_IS}:
        where = f", in {' and '.join(sorted(dtypes))}" if dtypes else ""
        yield f"{workload.name} ran as it is{where}. --precision imposes mixed precision on it."
    elif not dtypes:
        yield f"What {workload.name} computes in could not be told: it may ignore --precision."
    elif len(dtypes) == 1 and any(DTYPES.get(precision) not in dtypes for precision in precisions):
        yield (
            f"No other precision could be imposed on {workload.name}, so it was measured as it "
            f"is, in {dtypes.pop()}."
        )


def _of_late_errors(
    workload: Workload, timings: Sequence[Timing], stacks: Mapping[int, StackSummary]
) -> Iterator[str]:
    names_with: dict[str, list[str]] = defaultdict(list)
    for timing in timings:
        facts = timing.latest.script
        if facts and facts.late_error:
            names_with[facts.late_error].append(stacks[timing.stack].name)
    for error, names in names_with.items():
        yield (
            f"In {', '.join(dict.fromkeys(names))}, {workload.name} raised an exception after its "
            f"loop or after a skipped save, which is not held against the stack: {error}"
        )
