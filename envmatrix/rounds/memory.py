"""How many workers fit side by side, and how much of a GPU each may take."""

from __future__ import annotations

from envmatrix.host import machine
from envmatrix.model.measurement import Gpu

MAX_WORKERS = 12

_HOST_PER_WORKER = {"cpu": 800 << 20, "gpu": 3 << 30}
_GPU_CONTEXT = 1 << 30  # kernels and library handles, which no limit covers
_GPU_PER_WORKER = 4 << 30  # the standard benchmark, with room for cuDNN's workspace
_GPU_SHARE = 0.95


def capacity(gpu: Gpu | None) -> int:
    """How many workers fit side by side on this host, using `gpu` or else the CPU."""
    count = machine.free_memory() // _HOST_PER_WORKER["gpu" if gpu else "cpu"]
    if gpu:
        on_gpu = int(gpu.free_memory * _GPU_SHARE) // (_GPU_PER_WORKER + _GPU_CONTEXT)
        count = min(count, 1 if gpu.exclusive else on_gpu)
    return max(1, min(count, MAX_WORKERS))


def gpu_cap(gpu: Gpu | None, workers: int) -> int | None:
    """The bytes that each worker may take. Uncapped, the last would get slower algorithms."""
    if not gpu or workers < 2:
        return None
    return int(gpu.free_memory * _GPU_SHARE) // workers - _GPU_CONTEXT
