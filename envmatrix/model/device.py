"""What a step does on a GPU, and how that differs between two stacks."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

DeviceChangeKind = Literal[
    "moved-to-cpu",
    "moved-to-gpu",
    "left-cudnn",
    "joined-cudnn",
    "left-tensor-cores",
    "joined-tensor-cores",
    "left-xla",
    "joined-xla",
    "more-kernels",
    "fewer-kernels",
    "more-ops",
    "fewer-ops",
]


@dataclass(frozen=True, kw_only=True)
class OpPlacement:
    """A placement says where the ops of one step ran, by their types. It needs no profiler."""

    host_ops: tuple[str, ...]  # the costly ones
    gpu_ops: dict[str, int] = field(hash=False)  # with how many there are of each
    is_compiled: bool = False  # XLA has the model's ops, so they are not all among those


@dataclass(frozen=True, kw_only=True)
class OpKernel:
    """This is one kernel of an op type, with how often and how long it runs in a step."""

    op: str
    name: str
    count: float
    seconds: float


@dataclass(frozen=True, kw_only=True)
class DeviceChange:
    """A device change is one thing that a step does differently on the GPU after an upgrade."""

    kind: DeviceChangeKind
    ops: tuple[str, ...] = ()  # their types; none if it is about the whole step
    work: str | None = None  # what they do, such as "batch norm"
    before: int | None = None  # the kernels or the ops of a step, if it is about their number
    after: int | None = None
