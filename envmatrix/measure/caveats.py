"""What a reader should know before trusting the numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.model import versions
from envmatrix.model.lock import Lock
from envmatrix.model.measurement import AS_IS, DTYPES, Gpu
from envmatrix.model.results import Table, Timing
from envmatrix.model.stack import StackSummary
from envmatrix.stacks import catalogue


def of_run(
    stacks: dict[int, StackSummary],
    timings: Sequence[Timing],
    method: BenchmarkOptions,
    gpu: Gpu | None,
) -> Iterator[str]:
    if not gpu and any(stack.framework for stack in stacks.values()):
        yield "Measured on a CPU: these numbers tell nothing about CUDA, cuDNN or tensor cores."
    if method.precision == AS_IS:
        yield (
            "The command reads neither {precision} nor ENVMATRIX_PRECISION, so it ran as it is, "
            "and nothing is said of fp16 against fp32."
        )
    if any(timing.latest.is_rate for timing in timings):
        yield "--extract found a rate, where more is faster. Times are for one of what it counts."
    if gpu and method.metric == "memory" and any(w.command for w in method.workloads):
        yield "A command's peak is that of the host's memory, not the GPU's."
    grouped: dict[str, dict[str, None]] = {}
    for timing in timings:
        for text in _about(timing):
            grouped.setdefault(text, {})[stacks[timing.stack].name] = None
    for text, names in grouped.items():
        yield f"In {', '.join(names)}, {text}."
    for stack in stacks.values():
        is_old = gpu and not versions.at_least(gpu.capability, "7.5")
        if gpu and is_old and stack.cudnn and versions.at_least(stack.cudnn, "9.11"):
            yield f"cuDNN {stack.cudnn} no longer supports the {gpu.name}; use cudnn=9.10.2."


def _about(timing: Timing) -> Iterator[str]:
    case, seen = timing.case, timing.latest
    if timing.amount and seen.dtype not in (None, DTYPES.get(case.precision)):
        yield f"{case.workload} computed in {seen.dtype} when asked for {case.precision}"
    if timing.amount and timing.failure:
        yield f"{case.workload} failed in some {case.precision} rounds: {timing.failure.reason}"
    if len(timing.drivers) > 1:
        yield f"the rounds had different drivers: {', '.join(timing.drivers)}"
    if seen.runtime and seen.runtime.foreign:
        yield f"libraries came from outside the stack: {', '.join(seen.runtime.foreign)}"


def slower_all_along(table: Table) -> Iterator[str]:
    """A search finds changes, and is blind to a precision that never paid off."""

    def never_pays(workload: str) -> bool:
        found = [t for t in table.timings if t.case.workload == workload and t.speedup]
        return len(found) > 1 and all(t.speedup and t.speedup.value < 0.95 for t in found)

    if table.metric == "time" and (slow := list(filter(never_pays, table.workloads))):
        which = "every workload" if len(slow) == len(table.workloads) > 1 else ", ".join(slow)
        usual = " That is usual on a CPU." if table.device == "cpu" else ""
        yield f"{table.precision} is slower than fp32 all along the range, for {which}.{usual}"


def compiles_ptx(lock: Lock, gpu: Gpu | None) -> str | None:
    """A warning, if the GPU is of a later generation than any that the release has code for."""
    if not (gpu and lock.framework and lock.version):
        return None
    release = catalogue.framework(lock.framework).matching(lock.version)
    if not release or lock.framework != "tensorflow":
        return None
    # The rows without this list are all from before the A100.
    newest = versions.numbers(release.kernels[-1] if release.kernels else "7.0")
    if versions.numbers(gpu.capability)[0] <= newest[0]:
        return None
    return (
        f"{lock.name} has no native code for the {gpu.name}: its first start compiles PTX, "
        "which takes minutes and is not in its step times."
    )
