"""What a reader should know before trusting the numbers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from envmatrix.measure import script_notes
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.model import versions
from envmatrix.model.lock import Lock
from envmatrix.model.measurement import AS_IS, CONTROL, DTYPES, FigureSource, Gpu
from envmatrix.model.results import Launches, Table, Timing
from envmatrix.model.stack import StackSummary
from envmatrix.report import intervals, layout
from envmatrix.stacks import hardware

_SOURCES: dict[FigureSource, str] = {
    "wall-time": (
        "The figure is the command's wall time, its imports and set-up included. "
        "--extract steps times its training steps."
    ),
    "unlabelled": (
        "--extract found a number with no unit, and read it as seconds. "
        "If it is no time, use --metric score with --better higher or --better lower."
    ),
    "in-tqdm-bar": (
        "The pattern only matched in a tqdm bar, whose rate is smoothed, and turns from it/s to "
        "s/it as steps get slow. Use --extract tqdm."
    ),
}

_MOST_COUNTS = 12  # of single stacks, in a note on failures


def of_run(
    stacks: dict[int, StackSummary],
    timings: Sequence[Timing],
    benchmark: BenchmarkOptions,
    gpu: Gpu | None,
) -> Iterator[str]:
    if not gpu and any(stack.framework for stack in stacks.values()):
        yield "Measured on a CPU: these numbers tell nothing about CUDA, cuDNN or tensor cores."
    yield from script_notes.of_run(stacks, timings, benchmark)
    if benchmark.precision == AS_IS and benchmark.has_command:
        yield (
            "The command reads neither {precision} nor ENVMATRIX_PRECISION, so it ran as it is, "
            "and nothing is said of fp16 against fp32."
        )
    if any(timing.latest.is_rate for timing in timings):
        yield "--extract found a rate, where more is faster. Times are for one of what it counts."
    sources = {timing.latest.source for timing in timings}
    yield from (note for source, note in _SOURCES.items() if source in sources)
    if gpu and benchmark.metric == "memory" and benchmark.has_command:
        yield "A command's peak is that of the host's memory, not the GPU's."
    yield from _flaky(stacks, timings)
    stacks_with: dict[str, list[str]] = defaultdict(list)
    for timing in timings:
        for caveat in _about(timing):
            stacks_with[caveat].append(stacks[timing.stack].name)
    for caveat, names in stacks_with.items():
        yield f"In {', '.join(dict.fromkeys(names))}, {caveat}."
    if gpu and not versions.at_least(gpu.capability, "7.5"):
        for stack in stacks.values():
            if stack.cudnn and versions.at_least(stack.cudnn, "9.11"):
                yield f"cuDNN {stack.cudnn} no longer supports the {gpu.name}; use cudnn=9.10.2."


def _flaky(stacks: dict[int, StackSummary], timings: Sequence[Timing]) -> Iterator[str]:
    """A note for each workload that some stack has both run and failed.

    It is about the run's own precision, unless only the control was seen to fail.
    """
    mixed = [timing for timing in timings if timing.launches and timing.launches.is_mixed]
    mixed.sort(key=lambda timing: timing.case.precision != CONTROL)
    for last in {timing.case.workload: timing for timing in mixed}.values():
        counts = {t.stack: t.launches for t in timings if t.case == last.case and t.launches}
        total = sum(counts.values(), Launches(0, 0))
        text = (
            f"{last.case.workload} is flaky: {total.failed} of {total.total} launches "
            f"failed{layout.in_precision(last.case.precision)}"
        )
        if 1 < len(counts) <= _MOST_COUNTS:
            each = (f"{n.failed} of {n.total} in {stacks[s].name}" for s, n in counts.items())
            text += f" ({'; '.join(each)})"
        yield f"{text}. One reason: {last.failure.reason}" if last.failure else f"{text}."


def _about(timing: Timing) -> Iterator[str]:
    case = timing.case
    seen = timing.latest
    is_asked = timing.amount and case.precision != AS_IS
    if is_asked and seen.dtype not in (None, DTYPES.get(case.precision)):
        yield f"{case.workload} computed in {seen.dtype} when asked for {case.precision}"
    if len(timing.drivers) > 1:
        yield f"the rounds had different drivers: {', '.join(timing.drivers)}"
    if seen.runtime and seen.runtime.foreign:
        yield f"libraries came from outside the stack: {', '.join(seen.runtime.foreign)}"


def slower_all_along(table: Table) -> Iterator[str]:
    """A search finds changes, and is blind to a precision that never paid off."""

    def never_pays(workload: str) -> bool:
        speedups = [t.speedup for t in table.timings if t.case.workload == workload and t.speedup]
        return len(speedups) > 1 and all(
            speedup.value < 0.95 and intervals.side(speedup.interval) == "below"
            for speedup in speedups
        )

    slow = [workload for workload in table.workloads if never_pays(workload)]
    if slow and table.metric == "time":
        which = "every workload" if len(slow) == len(table.workloads) > 1 else ", ".join(slow)
        usual = " That is usual on a CPU." if table.device == "cpu" else ""
        yield f"{table.precision} is slower than fp32 all along the range, for {which}.{usual}"


def compiles_ptx(lock: Lock, gpu: Gpu | None) -> str | None:
    """A note, if the driver must compile the release's kernels. JAX has too few to matter."""
    if not gpu or lock.framework == "jax" or not hardware.compiles_ptx(lock.summary, gpu):
        return None
    return (
        f"{lock.name} has no native code for the {gpu.name}: its first start compiles PTX, "
        "which takes minutes and is not in its step times."
    )
