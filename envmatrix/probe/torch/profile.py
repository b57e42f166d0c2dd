"""PyTorch's profiler, and its trace as events."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from ..framework import ProfileEvent

_WAITS = ("to", "_to_copy", "copy_", "item", "_local_scalar_dense", "is_nonzero")
_DISPATCH_MICROSECONDS = 50  # an op that only makes a view is over by then


@contextmanager
def profiling(*, on_gpu: bool) -> Iterator[list[ProfileEvent]]:
    kinds = torch.profiler.ProfilerActivity
    found: list[ProfileEvent] = []
    activities = [kinds.CPU, kinds.CUDA] if on_gpu else [kinds.CPU]
    with torch.profiler.profile(activities=activities) as trace:
        yield found
    found += events(trace.events(), on_gpu=on_gpu)


def events(traced: Sequence[Any], *, on_gpu: bool) -> Iterator[ProfileEvent]:
    """On a GPU, the host's time counts for an op only if it launches no kernel.

    Without CUPTI no op is seen to launch one, so nothing is known but the wait for input.
    """
    ops = [event for event in traced if not event.name.startswith("cuda")]
    launchers = {id(caller) for event in ops if event.kernels for caller in _callers(event)}
    for event in ops:
        names = [caller.name for caller in _callers(event)]
        op = _op(names)
        if not op:
            continue
        phase = _phase(names)
        for kernel in event.kernels:
            yield ProfileEvent(op, kernel.duration / 1e6, phase, kernel.name)
        if not on_gpu or phase == "input" or (launchers and _ran_on_host(event, op, launchers)):
            yield ProfileEvent(op, event.self_cpu_time_total / 1e6, phase)


def _ran_on_host(event: Any, op: str, launchers: Collection[int]) -> bool:
    outermost = [caller for caller in _callers(event) if caller.name.startswith("aten::")][-1]
    is_work = op not in _WAITS and outermost.cpu_time_total > _DISPATCH_MICROSECONDS
    return is_work and id(outermost) not in launchers


def _callers(event: Any) -> Iterator[Any]:
    """An event and all those that it ran inside, the outermost last."""
    while event:
        yield event
        event = event.cpu_parent


def _aten_ops(callers: list[str]) -> list[str]:
    return [name[len("aten::") :] for name in callers if name.startswith("aten::")]


def _op(callers: list[str]) -> str | None:
    """The outermost op, since the inner ones differ by dtype; but a cast is always itself."""
    ops = _aten_ops(callers)
    if "to" in ops:
        return "to"
    return ops[-1] if ops else None


def _phase(callers: list[str]) -> str:
    if any(name.startswith("enumerate(DataLoader)") for name in callers):
        return "input"
    if any("Backward" in name or name.startswith("autograd::") for name in callers):
        return "gradient"
    if any(name.startswith(("Optimizer.", "aten::_amp_")) for name in callers):
        return "update"
    if any("loss" in op or "entropy" in op for op in _aten_ops(callers)):
        return "loss"
    return "forward"
