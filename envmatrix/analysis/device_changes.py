"""What one workload's step does differently on the GPU in two stacks.

Placements tell where each op ran, and by its type whether it calls cuDNN. Kernels, which only
CUPTI shows, tell more. Each rule is written for one direction, and is also applied backwards.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from envmatrix.analysis.doctor.tensor_cores import use_of
from envmatrix.analysis.kernels import cudnn_work, is_copy, library_of, plain_type
from envmatrix.model.device import DeviceChange, DeviceChangeKind, OpKernel, OpPlacement

# Many more is so many times as many, and so many more.
_STEP_GROWTH = (1.5, 10)
_OP_GROWTH = (2, 8)
_MOST_GROWN_OPS = 3
_REGULAR = 0.5  # launches a step: a rarer kernel may be in one profile by chance
_MOSTLY = 0.5  # of an op's time, on the tensor cores
_HARDLY = 0.1
_MATTERS = 0.02  # of the GPU's time in a step

_OPPOSITES: dict[DeviceChangeKind, DeviceChangeKind] = {
    "moved-to-cpu": "moved-to-gpu",
    "left-cudnn": "joined-cudnn",
    "left-tensor-cores": "joined-tensor-cores",
    "left-xla": "joined-xla",
    "more-kernels": "fewer-kernels",
    "more-ops": "fewer-ops",
}
_ORDER = [kind for pair in _OPPOSITES.items() for kind in pair]


@dataclass(frozen=True)
class SeenStep:
    """This is what is known of a step in one stack. Either part may be missing."""

    placement: OpPlacement | None
    kernels: Sequence[OpKernel] = ()


def device_changes(before: SeenStep, after: SeenStep) -> tuple[DeviceChange, ...] | None:
    """The most telling first. None if the two steps have nothing that can be compared."""
    if not ((before.placement and after.placement) or (before.kernels and after.kernels)):
        return None
    found = [*_one_way(before, after), *map(_reversed, _one_way(after, before))]
    return tuple(sorted(found, key=lambda change: _ORDER.index(change.kind)))


def _reversed(change: DeviceChange) -> DeviceChange:
    return replace(change, kind=_OPPOSITES[change.kind], before=change.after, after=change.before)


def _one_way(before: SeenStep, after: SeenStep) -> Iterator[DeviceChange]:
    has_kernels = bool(before.kernels and after.kernels)
    by_types: list[DeviceChange] = []
    if before.placement and after.placement:
        by_types += _moved_to_cpu(before.placement, after.placement)
        if before.placement.is_compiled and not after.placement.is_compiled:
            by_types.append(DeviceChange(kind="left-xla"))
        if not after.placement.is_compiled:
            by_types += _types_left_cudnn(before.placement, after.placement)
        if not has_kernels:
            by_types += _more_ops(before.placement, after.placement)
    yield from by_types
    if has_kernels:
        told = {change.work for change in by_types if change.kind == "left-cudnn"}
        yield from _of_kernels(_by_op(before.kernels), _by_op(after.kernels), told)


# By the ops' types.


def _moved_to_cpu(before: OpPlacement, after: OpPlacement) -> Iterator[DeviceChange]:
    """An op that is new to the step counts too: its work was not on the CPU before."""
    were_on_host = set(map(plain_type, before.host_ops))
    moved = tuple(op for op in after.host_ops if plain_type(op) not in were_on_host)
    # If one has only taken the place of another on the CPU, nothing has moved.
    if not were_on_host <= set(map(plain_type, after.host_ops)):
        were_on_gpu = set(map(plain_type, before.gpu_ops))
        moved = tuple(op for op in moved if plain_type(op) in were_on_gpu)
    if moved:
        yield DeviceChange(kind="moved-to-cpu", ops=moved)


def _types_left_cudnn(before: OpPlacement, after: OpPlacement) -> Iterator[DeviceChange]:
    """Work that has gone to the CPU is told as that."""
    still_there = set(map(cudnn_work, (*after.gpu_ops, *after.host_ops)))
    gone: dict[str, list[str]] = defaultdict(list)
    for op in sorted(before.gpu_ops, key=lambda op: (len(op), op)):
        if (work := cudnn_work(op)) and work not in still_there:
            gone[work].append(op)
    for work, ops in gone.items():
        yield DeviceChange(kind="left-cudnn", ops=tuple(ops), work=work)


def _more_ops(before: OpPlacement, after: OpPlacement) -> Iterator[DeviceChange]:
    was = sum(before.gpu_ops.values())
    now = sum(after.gpu_ops.values())
    if not (before.is_compiled or after.is_compiled) and _has_grown(was, now, _STEP_GROWTH):
        yield DeviceChange(kind="more-ops", before=was, after=now)


# By the kernels.

_KernelsByOp = dict[str, list[OpKernel]]


def _by_op(kernels: Sequence[OpKernel]) -> _KernelsByOp:
    found: _KernelsByOp = defaultdict(list)
    for kernel in kernels:
        if kernel.count >= _REGULAR and not is_copy(kernel.name):
            found[kernel.op].append(kernel)
    return found


def _of_kernels(
    before: _KernelsByOp, after: _KernelsByOp, told: set[str | None]
) -> Iterator[DeviceChange]:
    """The work that is `told` is already known to have left cuDNN."""
    in_both = sorted(before.keys() & after.keys())
    left_cudnn = tuple(
        op for op in in_both if _left_cudnn(before[op], after[op]) and not _is_told(op, told)
    )
    if left_cudnn:
        yield DeviceChange(kind="left-cudnn", ops=left_cudnn)
    total = sum(map(_seconds, after.values()))
    left_cores = tuple(
        op
        for op in in_both
        if _seconds(after[op]) > _MATTERS * total and _left_tensor_cores(before[op], after[op])
    )
    if left_cores:
        yield DeviceChange(kind="left-tensor-cores", ops=left_cores)
    yield from _more_kernels(before, after)


def _is_told(op: str, told: set[str | None]) -> bool:
    """PyTorch's profile names an op by its outermost call, such as `batch_norm` or `conv2d`."""
    words = {"batch_norm": "batch norm", "conv": "convolution", "lstm": "the RNN", "gru": "the RNN"}
    return any(work in told for word, work in words.items() if word in op)


def _left_cudnn(before: Sequence[OpKernel], after: Sequence[OpKernel]) -> bool:
    had_cudnn = any(library_of(kernel.name) == "cudnn" for kernel in before)
    return had_cudnn and all(library_of(kernel.name) == "framework" for kernel in after)


def _left_tensor_cores(before: Sequence[OpKernel], after: Sequence[OpKernel]) -> bool:
    """A kernel whose name does not tell is given the benefit of the doubt."""
    on_cores = [kernel for kernel in before if use_of(kernel.name) in ("tensor", "tf32")]
    maybe_still = [kernel for kernel in after if use_of(kernel.name) != "plain"]
    was_mostly = _seconds(on_cores) > _MOSTLY * _seconds(before)
    return was_mostly and _seconds(maybe_still) < _HARDLY * _seconds(after)


def _more_kernels(before: _KernelsByOp, after: _KernelsByOp) -> Iterator[DeviceChange]:
    """The whole step, and then the op types that have gained most."""
    was = {op: _count(kernels) for op, kernels in before.items()}
    now = {op: _count(kernels) for op, kernels in after.items()}
    if _has_grown(sum(was.values()), sum(now.values()), _STEP_GROWTH):
        yield DeviceChange(kind="more-kernels", before=sum(was.values()), after=sum(now.values()))
    grown = [op for op in sorted(was.keys() & now) if _has_grown(was[op], now[op], _OP_GROWTH)]
    grown.sort(key=lambda op: was[op] - now[op])
    for op in grown[:_MOST_GROWN_OPS]:
        yield DeviceChange(kind="more-kernels", ops=(op,), before=was[op], after=now[op])


def _has_grown(was: int, now: int, growth: tuple[float, int]) -> bool:
    times, more = growth
    return now >= times * was and now >= was + more


def _seconds(kernels: Sequence[OpKernel]) -> float:
    return sum(kernel.seconds for kernel in kernels)


def _count(kernels: Sequence[OpKernel]) -> int:
    return round(sum(kernel.count for kernel in kernels))
