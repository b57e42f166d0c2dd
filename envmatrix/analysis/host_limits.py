"""Telling a failure that comes of the host's GPU or driver from one that is the stack's own."""

from __future__ import annotations

import re
from dataclasses import replace

from envmatrix.model.measurement import Failure

_DRIVER = re.compile(
    r"driver version is insufficient|cudaErrorInsufficientDriver"
    r"|NVIDIA driver on your system is too old"
    r"|CUDA_ERROR_UNSUPPORTED_PTX_VERSION|PTX was compiled with an unsupported toolchain"
    r"|CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE|forward compatibility was attempted"
    r"|CUDA_ERROR_SYSTEM_DRIVER_MISMATCH|unsupported display driver / cuda driver combination"
)
_ARCHITECTURE = re.compile(
    r"no kernel image is available|CUDA_ERROR_NO_BINARY_FOR_GPU|cudaErrorNoKernelImageForDevice"
    r"|CUDNN_STATUS(_NOT_SUPPORTED)?_ARCH_MISMATCH|minimum required Cuda capability"
    r"|initialization on GPU:\d+ failed\. Status: device kernel image is invalid"
)
# On a GPU that the release was built for, these are faults of its compiler.
_BAD_CODE = re.compile(r"CUDA_ERROR_INVALID_PTX|device kernel image is invalid")
_NO_NATIVE_CODE = "not built with CUDA kernel binaries compatible with compute capability"

_LEAD = 120  # characters of a logged line, before and after the words that matter


def attributed(failure: Failure, *, latest_output: str, all_output: str) -> Failure:
    """The same failure, as the host's limit if its reason or the worker's output shows one.

    `latest_output` is what the worker wrote during the request that failed.
    """
    if failure.kind not in ("error", "crash", "import", "cpu-fallback"):
        return failure
    for text in (failure.reason, latest_output):
        if found := _DRIVER.search(text):
            return replace(failure, kind="driver", reason=_reason(failure, found))
        found = _ARCHITECTURE.search(text)
        if not found and _NO_NATIVE_CODE in all_output:
            found = _BAD_CODE.search(text)
        if found:
            return replace(failure, kind="architecture", reason=_reason(failure, found))
    return failure


def _reason(failure: Failure, found: re.Match[str]) -> str:
    """The failure's own reason if it says this, and otherwise the line that does."""
    text = found.string
    if text == failure.reason:
        return text
    before = text[max(found.start() - _LEAD, 0) : found.start()].rpartition("\n")[2]
    after = text[found.end() : found.end() + _LEAD].partition("\n")[0]
    return f"{before.rpartition('] ')[2]}{found[0]}{after}".strip()
