"""Which GPUs have tensor cores, and which kernels use them."""

from __future__ import annotations

import re
from typing import Literal

from envmatrix.model import versions
from envmatrix.model.measurement import Gpu

# These Turing chips have the capability and not the cores. Whole words: a T4 is not a T400.
_WITHOUT = re.compile(r"\b(GTX ?16\d0|T(400|500|550|600|1000|1200|2000)|MX ?[45]50)\b", re.I)
_PLAIN = re.compile(r"ffma|simt")
_TENSOR = re.compile(r"[shi]884|[shci]1688|16816|tensorop|xmma|hmma|wmma|gmma|nvjet")
# CUTLASS names the inputs' type before `s1688gemm` or after it, unless that type is TF32.
_TF32 = re.compile(r"tf32|tensorop_s1688(gemm|fprop|dgrad|wgrad)(_optimized|_analytic)?_\d")
_UNTOLD = re.compile(r"gemm_fusion|triton")

KernelUse = Literal["tensor", "tf32", "plain", "unknown"]


def has_tensor_cores(gpu: Gpu) -> bool:
    return versions.at_least(gpu.capability, "7.0") and not _WITHOUT.search(gpu.name)


def use_of(kernel: str) -> KernelUse:
    """Which of the GPU's units a kernel runs on, as far as its name tells."""
    name = kernel.lower()
    if _PLAIN.search(name):
        return "plain"
    if _TENSOR.search(name):
        return "tf32" if _TF32.search(name) else "tensor"
    return "unknown" if _UNTOLD.search(name) else "plain"
