"""The names that options take. The CLI's help, the API's types and the config file all read these.

`--help` imports this module, so it imports nothing slow.
"""

from typing import Literal

EngineName = Literal["docker", "apptainer"]
"""Each has its module in `engines`, and is a backend too."""

BackendName = Literal["venv", EngineName]
ExecutorName = Literal["local", "slurm"]

BUILT_IN = ("dense", "conv", "depthwise", "upsample", "norm", "attention")
MODELS = (
    *("efficientnet-b0", "efficientnetv2-b0", "densenet-121", "resnet-50", "resnet-110"),
    *("transformer", "faster-rcnn"),
)
