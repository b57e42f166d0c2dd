"""The hooks on TensorFlow itself. Those on its Keras are in `keras/script.py`."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

import tensorflow as tf

from ..scripts import saving, steps
from ..scripts.distributing import on_all_devices
from ..scripts.hooks import harmless, wrap
from . import loops, memory_cap, settings


def install(module: ModuleType) -> None:
    for part in (_hook_loops, _hook_strategies, _hook_saving, _apply_settings):
        with harmless(f"hook into TensorFlow ({part.__name__})"):
            part()
    # Keras's hooks call ours, so an import of them here would make a circle.
    importlib.import_module("..keras.script", __package__).install(module)


def _hook_loops() -> None:
    wrap(tf.GradientTape, "gradient", loops.on_gradient)
    loops.watch_assignments(tf.Variable)
    wrap(type(tf.function(lambda: None)), "__call__", loops.on_function_call)
    wrap(tf.compat.v1.train.Optimizer, "apply_gradients", loops.on_update)


def _hook_strategies() -> None:
    wrap(tf.distribute.Strategy, "run", loops.on_strategy_run)
    for family in (tf.distribute, tf.distribute.experimental):
        for name in ("MirroredStrategy", "MultiWorkerMirroredStrategy", "CentralStorageStrategy"):
            if hasattr(family, name):
                wrap(getattr(family, name), "__init__", on_all_devices)


def _hook_saving() -> None:
    saving.guard(tf.saved_model, "save")
    saving.guard(tf.train.Checkpoint, "save")
    wrap(tf.train.CheckpointManager, "save", _on_managed_save)


def _on_managed_save(save: Callable[..., Any], manager: Any, *given: Any, **named: Any) -> Any:
    """A manager would also remove the checkpoints of the real run, as too old."""
    return save(manager, *given, **named) if saving.is_allowed(manager.directory) else None


def _apply_settings() -> None:
    wanted = steps.observer.settings
    if wanted.gpu_memory:
        memory_cap.install(wanted.gpu_memory)
    if os.environ.get("ENVMATRIX_JIT_COMPILE") == "0":
        settings.never_compile()
    if wanted.precision == "fp32":
        wrap(tf.config.optimizer, "set_experimental_options", _without_rewrite)


def _without_rewrite(set_options: Callable[..., Any], options: dict[str, Any]) -> None:
    set_options({name: on for name, on in options.items() if "mixed_precision" not in name})
