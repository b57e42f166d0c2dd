"""The hooks for an unmodified PyTorch script, from 1.10 to today's.

`updates.py` finds its steps, `calls.py` its models, and `precision.py` changes what it computes in.
`compiling.py` keeps all of them out of what `torch.compile` traces.
"""

from __future__ import annotations

import os
from types import ModuleType

import torch

from ..scripts import steps
from ..scripts.distributing import on_all_devices
from ..scripts.hooks import harmless, wrap
from . import checkpoints, compiling, memory_cap, precision
from .calls import ModelCalls
from .loop import TorchLoop
from .updates import Updates


def install(module: ModuleType) -> None:
    settings = steps.observer.settings
    if settings.threads:
        torch.set_num_threads(settings.threads)
    if settings.gpu_memory:
        memory_cap.install(settings.gpu_memory)
    loop = TorchLoop()
    calls = ModelCalls(loop)
    updates = Updates(loop, calls)
    calls.install()
    updates.install()
    compiling.install(around=updates.around_compiled, on_first_use=updates.hide_from_compiler)
    with harmless("impose the precision"):
        precision.install(settings.precision)
    checkpoints.install()
    if int(os.environ.get("LOCAL_WORLD_SIZE") or 1) > 1:  # a shell script has called torchrun
        steps.observer.needs_all_devices()
    wrap(torch.distributed, "init_process_group", on_all_devices)
    for name in ("spawn", "start_processes"):
        wrap(torch.multiprocessing, name, on_all_devices)
    wrap(torch.nn.DataParallel, "__init__", on_all_devices)
