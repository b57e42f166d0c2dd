"""Capping PyTorch's share of the GPU, whatever the workload asks for itself."""

from __future__ import annotations

from collections.abc import Callable

import torch

from ..scripts.hooks import wrap


def install(limit: int) -> None:
    """The limit is in bytes. It waits for CUDA to start, as a script may first set that up."""
    if not hasattr(torch._C, "_cuda_setMemoryFraction"):  # a build for the CPU
        return

    def at_most_the_limit(set_share: Callable[..., None], share: float, device: int) -> None:
        total = torch.cuda.get_device_properties(device).total_memory
        set_share(min(share, limit / total), device)

    wrap(torch._C, "_cuda_setMemoryFraction", at_most_the_limit)
    torch.cuda._lazy_call(lambda: torch.cuda.set_per_process_memory_fraction(1.0))
