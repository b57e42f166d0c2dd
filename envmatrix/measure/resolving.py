"""Resolving a stack for the GPU at hand, where a stack that cannot be had is a result."""

from __future__ import annotations

from dataclasses import replace

from envmatrix.errors import BadInput, BuildFailed, Impossible
from envmatrix.locking.resolver import Resolver
from envmatrix.model import versions
from envmatrix.model.lock import Lock
from envmatrix.model.measurement import Failure, Gpu
from envmatrix.model.progress import Progress
from envmatrix.model.stack import Stack


def for_gpu(stack: Stack, gpu: Gpu | None, progress: Progress) -> Stack:
    """From 9.11 on, cuDNN lacks GPUs such as the V100. Where the choice is ours, it is 9.10."""
    if not gpu or stack.cudnn != "9" or versions.at_least(gpu.capability, "7.5"):
        return stack
    progress.notice(f"{stack.name} gets cuDNN 9.10, the last to support the {gpu.name}")
    return replace(stack, cudnn="9.10")


def lock_or_failure(resolver: Resolver, stack: Stack, *, is_essential: bool) -> Lock | Failure:
    """An essential stack is one that the command cannot do without, so its error is raised."""
    try:
        return resolver.lock(stack)
    except (Impossible, BuildFailed) as error:
        if is_essential:
            raise
        return as_failure(error)


def as_failure(error: BadInput | BuildFailed) -> Failure:
    return Failure("build", error.message, error.log)
