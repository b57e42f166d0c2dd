"""An inspection: what one worker is asked to look into, and what it saw."""

from __future__ import annotations

from dataclasses import dataclass, field

from envmatrix.model.device import OpKernel, OpPlacement
from envmatrix.model.measurement import (
    CONTROL,
    DTYPES,
    Case,
    Conditions,
    Failure,
    Gpu,
    Runtime,
    WorkerSpec,
    Workload,
)

NO_KERNELS = "the profiler saw no kernel; it needs CUPTI, and leave to use it"


@dataclass(frozen=True, kw_only=True)
class InspectionPlan:
    """A plan holds all that an inspection needs, so that any host could do it.

    With no workload, only the start is inspected.
    """

    worker: WorkerSpec
    workload: Workload | None
    gpu: Gpu | None
    threads: int | None
    timeout: float
    folder: str
    batch_size: int | None = None
    steps: int | None = None  # to follow the loss for
    only_profile: bool = False
    tries_gpu: bool = False  # take one small step, so that cuDNN is really loaded
    driver: str | None = None  # that its host must have
    minimum_cuda: str | None = None  # that its host's driver must support


@dataclass(frozen=True)
class ModelLayer:
    """This is a layer with a matrix or a filter, as it was seen to compute."""

    name: str
    kind: str
    dtype: str
    widths: tuple[int, ...] = ()  # the features that it takes, and gives


@dataclass(frozen=True)
class Overflow:
    """An overflow names the first layer whose output was not finite."""

    layer: str
    before: float | None = None  # the largest magnitude that came out of the layer before it
    has_bad_weights: bool = False


@dataclass(frozen=True)
class Profile:
    """A profile holds the seconds of one step, summed by op, by phase and by GPU kernel.

    On a GPU whose kernels were not seen, it has only `host_ops`: a launch's time is not an op's.
    """

    ops: dict[str, float]
    phases: dict[str, float]
    kernels: dict[str, float]
    host_ops: dict[str, float] = field(default_factory=dict)  # that ran on the CPU beside a GPU
    launched: tuple[OpKernel, ...] = ()


@dataclass(frozen=True)
class Feeding:
    """This says how long a step takes on its real input, and where that is read from."""

    seconds: float  # for each step
    mounts: dict[str, str]  # that were read from, with their types
    waiting: float | None = None  # the share of that time spent waiting for a batch
    held_seconds: float | None = None  # with a batch that is already in memory


@dataclass(frozen=True)
class Observation:
    """An observation is of one case. What could not be seen is None, with the reason in `gaps`."""

    case: Case
    failure: Failure | None = None
    dtype: str | None = None
    device: str | None = None
    batch_size: int | None = None
    layers: tuple[ModelLayer, ...] = ()
    is_scaled: bool | None = None  # None if no optimizer was found
    losses: tuple[float, ...] = ()  # they end with the first that is not finite
    scales: tuple[float, ...] = ()
    overflow: Overflow | None = None
    profile: Profile | None = None
    placement: OpPlacement | None = None
    feeding: Feeding | None = None
    gaps: dict[str, str] = field(default_factory=dict)  # by check, such as "profile"
    policy_dtype: str | None = None  # what a script has told Keras to compute in
    is_predicting: bool = False  # a script's steps are its model's calls

    @property
    def mixed_precision(self) -> str | None:
        """The lower precision that it computes in anywhere, or else that its policy asks for."""
        dtypes = (self.dtype, *(layer.dtype for layer in self.layers), self.policy_dtype)
        lower = {dtype: precision for precision, dtype in DTYPES.items() if precision != CONTROL}
        return next((lower[dtype] for dtype in dtypes if dtype in lower), None)


@dataclass(frozen=True)
class Scaling:
    """This is the speed-up over fp32 at one batch size."""

    batch_size: int
    speedup: float


@dataclass(frozen=True)
class Inspection:
    """An inspection is all that one worker saw of its start and of its cases."""

    runtime: Runtime | None = None
    failure: Failure | None = None  # of the start
    observations: tuple[Observation, ...] = ()  # the control first
    scaling: tuple[Scaling, ...] = ()
    conditions: Conditions | None = None
