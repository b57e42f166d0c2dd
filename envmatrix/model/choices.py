"""The values that options take. The help, the API and the config file all read these.

`--help` imports this module, so it imports nothing slow.
"""

from typing import Literal

EngineName = Literal["docker", "apptainer"]
"""Each has its module in `backends/containers`, and is a backend too."""

BackendName = Literal["venv", EngineName]
ExecutorName = Literal["local", "slurm"]
DeviceChoice = Literal["auto", "gpu", "cpu"]
Precision = Literal["fp16", "bf16", "fp32"]
Metric = Literal["time", "memory", "startup", "leak", "score"]
Better = Literal["higher", "lower"]
Direction = Literal["regression", "fix"]
Role = Literal["reader", "writer", "admin"]
ExportFormat = Literal["pylock", "requirements", "conda", "module", "dockerfile", "bundle"]

TIMED_METRICS = ("time", "startup")
"""The metrics that move with the machine's speed."""

BUILT_IN = ("dense", "conv", "depthwise", "upsample", "norm", "attention")
"""The workloads of the standard benchmark."""

EXTENDED = ("mobile", "stem", "embedding", "lstm", "fit")
"""Further workloads, each after a known slowdown on a GPU that the standard benchmark misses."""

KERAS_FIT = "fit"

MODELS = (
    "efficientnet-b0",
    "efficientnetv2-b0",
    "densenet-121",
    "resnet-50",
    "resnet-110",
    "transformer",
    "faster-rcnn",
)
"""The built-in workloads that are real models. Each has a worker to itself."""

TENSORFLOW_ONLY = (
    KERAS_FIT,
    *(name for name in MODELS if name not in ("resnet-50", "transformer")),
)

WORKLOAD_NAMES = (*BUILT_IN, *EXTENDED, *MODELS)

WORKLOAD_GROUPS = {"extended": EXTENDED, "models": MODELS}
"""The names that stand for several workloads."""
