"""`doctor`'s checks of a stack on a GPU, whatever the workload."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from envmatrix.analysis.doctor.tensor_cores import has_tensor_cores
from envmatrix.model import versions
from envmatrix.model.diagnosis import CheckResult, NotRun, Passed, Problem
from envmatrix.model.inspection import Inspection
from envmatrix.model.measurement import CONTROL, Conditions, Failure, Gpu

_START = ("gpu-not-used", "missing-library", "cudnn-mismatch")
_OF_GPU = ("driver-too-old", "ptx-jit", "no-tensor-cores")
IDS = (*_START, "unsupported-gpu", *_OF_GPU, "throttled", "gpu-shared")


@dataclass(frozen=True)
class ReleaseFacts:
    """These are what the catalogue says of a stack's release. None is what it does not know."""

    name: str  # of the release, with the CUDA that envmatrix would give it
    cuda: str | None
    cudnn: str | None  # that it was built against
    driver: str | None  # the oldest that its CUDA works with
    compiles_ptx: str | None  # the warning, if it has no native code for the GPU
    old_driver: str | None = None  # why the host's is too old for it


def first_failure(inspection: Inspection) -> Failure | None:
    """What stopped the framework's start, or else its trial step."""
    observations = inspection.observations
    return inspection.failure or (observations[0].failure if observations else None)


def of_host_limit(failure: Failure) -> Problem:
    evidence = f"It cannot run here: {failure.reason.rstrip('.')}."
    if failure.log:
        evidence += f" Log: {failure.log}"
    if failure.kind == "driver":
        remedy = "Have the driver upgraded, or use a release with an older CUDA."
        return Problem("driver-too-old", "fault", evidence, remedy)
    remedy = "Use a release of the GPU's own time: a newer one for a new GPU, an older for an old."
    return Problem("unsupported-gpu", "fault", evidence, remedy)


def of_start(
    inspection: Inspection, gpu: Gpu, release: ReleaseFacts, logged: Sequence[Problem]
) -> Iterator[CheckResult]:
    """Check that the framework started on the GPU, and took a step there.

    Most of what was `logged` counts only if something failed: a sound start, too, looks for some
    libraries in vain.
    """
    failure = first_failure(inspection)
    if failure and failure.is_host_limit:
        yield of_host_limit(failure)
    if inspection.failure and inspection.failure.kind == "cpu-fallback":
        remedy = (
            "Mend what else is listed here, or use a whole stack: "
            f"`envmatrix shell {shlex.quote(release.name)}`."
        )
        evidence = f"The host has the {gpu.name}, but the framework would train on the CPU."
        evidence += f" Log: {inspection.failure.log}"
        yield Problem("gpu-not-used", "fault", evidence, remedy)
    yield from (p for p in logged if failure or p.id in ("cudnn-mismatch", "driver-too-old"))
    runtime = inspection.runtime
    if runtime and runtime.cudnn:
        yield from _of_cudnn(runtime.cudnn, gpu, release)
    if runtime and runtime.foreign:
        evidence = f"These came from outside the stack: {', '.join(runtime.foreign)}."
        yield Problem("missing-library", "hint", evidence, "Take them out of LD_PRELOAD.")
    if inspection.failure:
        yield NotRun((*_START, "unsupported-gpu"), "the framework did not start on the GPU")
    elif failure:
        yield from _of_failed_step(failure)
    elif not inspection.observations:
        yield NotRun((*_START[1:], "unsupported-gpu"), "there is no framework to take a step")
    yield Passed((*_START, "unsupported-gpu"))


def _of_failed_step(failure: Failure) -> Iterator[CheckResult]:
    # The oldest releases cannot build the trial's model, which is no fault of theirs.
    if not (failure.is_host_limit or failure.reason.startswith("Unsupported: ")):
        yield Problem(
            "out-of-memory" if failure.kind == "memory" else "fails",
            "fault",
            f"The framework sees the GPU, but one small step fails there: {failure.reason}. "
            f"Log: {failure.log}",
            "Mend what else is listed here. The log has more.",
        )
    yield NotRun((*_START, "unsupported-gpu"), f"a first step failed: {failure.reason}")


def of_gpu(gpu: Gpu, release: ReleaseFacts, precision: str) -> Iterator[CheckResult]:
    """Check that the driver suits the release, and that the GPU suits the precision."""
    if not ((gpu.driver or gpu.cuda) and release.driver):
        yield NotRun(("driver-too-old",), "the driver or the stack's CUDA is not known")
    elif release.old_driver:
        yield of_host_limit(Failure("driver", release.old_driver))
    if release.compiles_ptx:
        remedy = "Use a newer release, or set CUDA_CACHE_MAXSIZE=4294967296 to wait only once."
        yield Problem("ptx-jit", "hint", release.compiles_ptx, remedy)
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
    yield Passed(_OF_GPU)


def of_conditions(seen: Sequence[Conditions]) -> Iterator[CheckResult]:
    """Check that the GPU was neither throttled nor shared while it was measured."""
    sampled = [conditions for conditions in seen if conditions.throttled is not None]
    worst = max(sampled, key=lambda conditions: conditions.throttled or 0, default=None)
    if not worst:
        yield NotRun(("throttled",), "NVML was not sampled under load, or does not tell")
    elif worst.is_throttled:
        clocks = ""
        if worst.top_clock:
            clocks = f", down to {worst.lowest_clock} of {worst.top_clock} MHz"
        yield Problem(
            "throttled",
            "fault",
            f"The GPU was slowed by {' and '.join(worst.reasons)} in {worst.throttled:.0%} of the "
            f"samples{clocks}.",
            "See to its cooling and power supply. Times taken like this will wander.",
        )
    yield from _of_sharing(seen)
    yield Passed(("throttled", "gpu-shared"))


def _of_sharing(seen: Sequence[Conditions]) -> Iterator[CheckResult]:
    remedy = "nvidia-smi lists them. Wait, or choose another GPU with CUDA_VISIBLE_DEVICES."
    shared = [conditions for conditions in seen if conditions.is_shared]
    if busiest := max((conditions.background or 0 for conditions in shared), default=0):
        evidence = f"Other programs kept the GPU {busiest:.0%} busy while our workers were stopped."
        yield Problem("gpu-shared", "fault", evidence, remedy)
    elif most := max((conditions.strangers or 0 for conditions in shared), default=0):
        processes = "process" if most == 1 else "processes"
        evidence = f"{most} other {processes} had the GPU open. NVML does not tell how busy it was."
        yield Problem("gpu-shared", "hint", evidence, remedy)
    elif all(one.strangers is None and one.background is None for one in seen):
        yield NotRun(("gpu-shared",), "NVML was not sampled, or does not tell")


def _of_cudnn(loaded: str, gpu: Gpu, release: ReleaseFacts) -> Iterator[Problem]:
    built = versions.series(release.cudnn or loaded)
    major = built.partition(".")[0]
    if versions.at_least(loaded, "9.11") and not versions.at_least(gpu.capability, "7.5"):
        evidence = f"cuDNN {loaded} is loaded, which no longer supports the {gpu.name}."
        yield Problem("cudnn-mismatch", "fault", evidence, "Use cuDNN 9.10.2 or older.")
    elif not (versions.matches(major, loaded) and versions.at_least(loaded, built)):
        yield Problem(
            "cudnn-mismatch",
            "fault",
            f"cuDNN {loaded} is loaded, and the release was built against {built}.",
            f"Use cuDNN {built} or a later one of that major, "
            f"as `envmatrix shell {shlex.quote(release.name)}` does.",
        )
