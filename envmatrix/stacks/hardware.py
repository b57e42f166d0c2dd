"""Whether a GPU and its driver can run a stack, as far as the catalogue tells beforehand.

A stack is ruled out only where that is certain. All others are tried.
"""

from __future__ import annotations

from envmatrix.model import versions
from envmatrix.model.measurement import Failure, Gpu
from envmatrix.model.stack import StackSummary
from envmatrix.stacks import catalogue
from envmatrix.stacks.catalogue import Architectures

# With these, a stack may load a driver library of its own, as from NVIDIA's cuda-compat.
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD")


def limit(stack: StackSummary, gpu: Gpu) -> Failure | None:
    """Why a stack that envmatrix builds cannot run on this GPU. None if it may."""
    reason = _lack_of_code(stack, gpu) or _lack_of_cudnn(stack, gpu)
    if reason:
        return Failure("architecture", reason)
    if _may_bring_driver(stack):
        return None
    reason = old_driver(stack.cuda, gpu) or _unreadable_ptx(stack, gpu)
    return Failure("driver", reason) if reason else None


def old_driver(cuda: str | None, gpu: Gpu) -> str | None:
    """Why the driver is too old for a CUDA. A forward-compatibility package may make up for it."""
    needed = catalogue.minimum_driver(cuda) if cuda else None
    if not (cuda and needed) or not (gpu.driver or gpu.cuda):
        return None
    if gpu.driver and versions.at_least(gpu.driver, needed):
        return None
    if gpu.cuda and versions.at_least(gpu.cuda, _oldest_compatible(cuda)):
        return None
    found = gpu.driver or f"one for CUDA {gpu.cuda}"
    return f"CUDA {versions.series(cuda)} needs driver {needed} or newer, and the host has {found}"


def minimum_cuda(stack: StackSummary, gpu: Gpu) -> str | None:
    """The CUDA that the driver of a GPU like this one must support, to run the stack."""
    if not stack.cuda or _may_bring_driver(stack):
        return None
    return _cuda_of_ptx(stack, gpu) or _oldest_compatible(stack.cuda)


def compiles_ptx(stack: StackSummary, gpu: Gpu) -> bool:
    """Whether the driver must compile the framework's kernels, for lack of native ones."""
    code = _architectures(stack)
    return bool(code and not has_native_code(code, gpu.capability) and _has_ptx(code, gpu))


def has_native_code(code: Architectures, capability: str) -> bool:
    return any(_serves(target, capability, across_majors=False) for target in code.native)


def _has_ptx(code: Architectures, gpu: Gpu) -> bool:
    return bool(code.ptx and _serves(code.ptx, gpu.capability, across_majors=True))


def _serves(target: str, capability: str, *, across_majors: bool) -> bool:
    built = versions.numbers(target)
    card = versions.numbers(capability)
    if target.endswith("a"):
        return card == built
    return card >= built and (across_majors or card[0] == built[0])


def _architectures(stack: StackSummary) -> Architectures | None:
    if not (stack.framework and stack.version):
        return None
    return catalogue.architectures(stack.framework, stack.version)


def _may_bring_driver(stack: StackSummary) -> bool:
    return any(name in _LOADER_VARIABLES for name, _ in stack.variables)


def _oldest_compatible(cuda: str) -> str:
    """From CUDA 11 on, a driver runs all the minor versions of its major."""
    major = versions.numbers(cuda)[0]
    return f"{major}.0" if major >= 11 else versions.series(cuda)


def _cuda_of_ptx(stack: StackSummary, gpu: Gpu) -> str | None:
    """PTX is outside that promise: the driver must be as new as the compiler that wrote it."""
    code = _architectures(stack)
    # JAX trains without its ready-made kernels.
    if code and stack.framework != "jax" and compiles_ptx(stack, gpu):
        return code.ptx_cuda
    return None


def _unreadable_ptx(stack: StackSummary, gpu: Gpu) -> str | None:
    needed = _cuda_of_ptx(stack, gpu)
    if not (needed and gpu.cuda) or versions.at_least(gpu.cuda, needed):
        return None
    return (
        f"it has no native code for the {gpu.name}, and its PTX needs a driver for CUDA {needed}, "
        f"where the host's is for {gpu.cuda}"
    )


def _lack_of_code(stack: StackSummary, gpu: Gpu) -> str | None:
    code = _architectures(stack)
    if not code or has_native_code(code, gpu.capability) or _has_ptx(code, gpu):
        return None
    return (
        f"it has no code for the {gpu.name}, of compute capability {gpu.capability}: "
        f"it was built for {', '.join(code.native)}"
    )


def _lack_of_cudnn(stack: StackSummary, gpu: Gpu) -> str | None:
    is_new = stack.cudnn and versions.numbers(stack.cudnn) >= (9, 11)
    if not is_new or versions.at_least(gpu.capability, "7.5"):
        return None
    return f"cuDNN {stack.cudnn} no longer supports the {gpu.name}; the last that does is 9.10.2"
