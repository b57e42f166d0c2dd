"""What changed on the GPU, in words."""

from __future__ import annotations

from collections.abc import Sequence

from envmatrix.model.device import DeviceChange
from envmatrix.report import layout

_OPS_SHOWN = 6
_PREDICATES = {
    "moved-to-cpu": "moved to the CPU",
    "moved-to-gpu": "moved to the GPU",
    "left-cudnn": "left cuDNN",
    "joined-cudnn": "joined cuDNN",
    "left-tensor-cores": "left the tensor cores",
    "joined-tensor-cores": "joined the tensor cores",
    "left-xla": "is no longer compiled by XLA",
    "joined-xla": "is now compiled by XLA",
}


def clause(change: DeviceChange) -> str:
    """As in `batch norm left cuDNN (FusedBatchNormV3)`."""
    subject = change.work or some_ops(change.ops) or "the step"
    if change.kind in ("more-kernels", "fewer-kernels"):
        return f"{subject} launches {_counts(change, 'kernel')}"
    if change.kind in ("more-ops", "fewer-ops"):
        return f"{subject} gives the GPU {_counts(change, 'op')}"
    text = f"{subject} {_PREDICATES.get(change.kind, 'changed')}"
    return f"{text} ({some_ops(change.ops)})" if change.work and change.ops else text


def sentence(changes: Sequence[DeviceChange]) -> str:
    return f"On the device, {'; '.join(map(clause, changes))}."


def some_ops(ops: Sequence[str]) -> str:
    shown = list(ops)
    if len(ops) > _OPS_SHOWN:
        shown[_OPS_SHOWN - 1 :] = [f"{len(ops) - _OPS_SHOWN + 1} more"]
    return layout.listed(shown) if shown else ""


def _counts(change: DeviceChange, noun: str) -> str:
    return f"{layout.counted(change.after or 0, noun)}, against {change.before or 0}"
