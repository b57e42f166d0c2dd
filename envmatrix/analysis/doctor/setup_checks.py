"""`doctor`'s checks of a stack on a GPU, whatever the workload."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from envmatrix.analysis.doctor.tensor_cores import has_tensor_cores
from envmatrix.model import versions
from envmatrix.model.diagnosis import CheckResult, NotRun, Passed, Problem
from envmatrix.model.inspection import Inspection
from envmatrix.model.measurement import CONTROL, Conditions, Gpu

_START = ("gpu-not-used", "missing-library", "cudnn-mismatch")
IDS = (*_START, "driver-too-old", "ptx-jit", "no-tensor-cores", "throttled", "gpu-shared")


@dataclass(frozen=True)
class ReleaseFacts:
    """What the catalogue says of a stack's release."""

    name: str  # of the release, with the CUDA that envmatrix would give it
    cuda: str | None
    cudnn: str | None
    driver: str | None
    compiles_ptx: str | None


def of_start(
    exam: Inspection, gpu: Gpu, needs: ReleaseFacts, logged: Sequence[Problem]
) -> Iterator[CheckResult]:
    """The log is believed only about what really went wrong: libraries are sought in vain, too."""
    failure = exam.failure or next((seen.failure for seen in exam.observations), None)
    if exam.failure and exam.failure.kind == "cpu-fallback":
        remedy = (
            f"Mend what else is listed here, or use a whole stack: `envmatrix shell {needs.name}`."
        )
        evidence = f"The host has the {gpu.name}, but the framework would train on the CPU."
        yield Problem("gpu-not-used", "fault", f"{evidence} Log: {exam.failure.log}", remedy)
    yield from (p for p in logged if failure or p.id in ("cudnn-mismatch", "driver-too-old"))
    loaded = exam.runtime and exam.runtime.cudnn
    if loaded and (mismatch := _cudnn(loaded, gpu, needs)):
        yield mismatch
    if exam.runtime and exam.runtime.foreign:
        evidence = f"These came from outside the stack: {', '.join(exam.runtime.foreign)}."
        yield Problem("missing-library", "hint", evidence, "Take them out of LD_PRELOAD.")
    if exam.failure:
        yield NotRun(_START, "the framework did not start on the GPU")
    elif failure:
        yield NotRun(_START, f"the GPU is registered, but a first step failed: {failure.reason}")
    elif not exam.observations:
        yield NotRun(_START[1:], "a first step would wait for the PTX to be compiled")
    yield Passed(_START)


def of_gpu(gpu: Gpu, needs: ReleaseFacts, precision: str) -> Iterator[CheckResult]:
    if not (gpu.driver and needs.driver):
        yield NotRun(("driver-too-old",), "the driver or the stack's CUDA is not known")
    elif not versions.at_least(gpu.driver, needs.driver):
        yield Problem(
            "driver-too-old",
            "fault",
            f"The host has driver {gpu.driver}, and CUDA {needs.cuda} needs {needs.driver}.",
            "Have the driver upgraded, or use a release with an older CUDA.",
        )
    if needs.compiles_ptx:
        remedy = "Use a newer release, or set CUDA_CACHE_MAXSIZE=4294967296 to wait only once."
        yield Problem("ptx-jit", "hint", needs.compiles_ptx, remedy)
    if precision != CONTROL and not has_tensor_cores(gpu):
        how = "at 1/64 of the rate of fp32" if gpu.capability == "6.1" else "on its ordinary cores"
        yield Problem(
            "no-tensor-cores",
            "fault",
            f"The {gpu.name} (compute capability {gpu.capability}) has no tensor cores, "
            f"and computes fp16 {how}.",
            "Stay in fp32 here, unless you need the memory. No release or setting changes this.",
        )
    elif precision == "bf16" and not versions.at_least(gpu.capability, "8.0"):
        evidence = f"The tensor cores of the {gpu.name} take fp16, and not bf16."
        yield Problem("no-tensor-cores", "fault", evidence, "Use fp16 on this GPU.")
    yield Passed(("driver-too-old", "ptx-jit", "no-tensor-cores"))


def of_conditions(seen: Sequence[Conditions]) -> Iterator[CheckResult]:
    worst = max((c for c in seen if c.throttled is not None), key=_throttled, default=None)
    if not worst:
        yield NotRun(("throttled",), "NVML was not sampled under load, or does not tell")
    elif worst.is_throttled:
        clocks = f", down to {worst.lowest_clock} of {worst.top_clock} MHz" * bool(worst.top_clock)
        yield Problem(
            "throttled",
            "fault",
            f"The GPU was slowed by {' and '.join(worst.reasons)} in {worst.throttled:.0%} of the "
            f"samples{clocks}.",
            "See to its cooling and power supply. Times taken like this will wander.",
        )
    strangers = [c.strangers for c in seen if c.strangers is not None]
    if not strangers:
        yield NotRun(("gpu-shared",), "NVML was not sampled under load, or does not tell")
    elif most := max(strangers):
        yield Problem(
            "gpu-shared",
            "fault",
            f"{most} other process{'es' * (most > 1)} had the GPU open while it was measured.",
            "nvidia-smi lists them. Wait, or choose another GPU with CUDA_VISIBLE_DEVICES.",
        )
    yield Passed(("throttled", "gpu-shared"))


def _throttled(conditions: Conditions) -> float:
    return conditions.throttled or 0


def _cudnn(loaded: str, gpu: Gpu, needs: ReleaseFacts) -> Problem | None:
    if versions.at_least(loaded, "9.11") and not versions.at_least(gpu.capability, "7.5"):
        evidence = f"cuDNN {loaded} is loaded, which no longer supports the {gpu.name}."
        return Problem("cudnn-mismatch", "fault", evidence, "Use cuDNN 9.10.2 or older.")
    built = versions.series(needs.cudnn or loaded)
    if versions.matches(built.partition(".")[0], loaded) and versions.at_least(loaded, built):
        return None
    return Problem(
        "cudnn-mismatch",
        "fault",
        f"cuDNN {loaded} is loaded, and the release was built against {built}.",
        f"Use cuDNN {built} or a later one of that major, as `envmatrix shell {needs.name}` does.",
    )
