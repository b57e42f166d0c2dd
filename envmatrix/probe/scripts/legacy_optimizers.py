"""Acting as if the code took its optimizers from `keras.optimizers.legacy`, to try that remedy.

They are in Keras 2.11 to 2.15. Nothing here imports a framework before the user's code does.
"""

from __future__ import annotations

import functools
import importlib
import os
from types import ModuleType
from typing import Any

from .hooks import when_imported, wrap

_OPTIMIZERS = ("Adadelta", "Adagrad", "Adam", "Adamax", "Ftrl", "Nadam", "RMSprop", "SGD")
# `tf.keras.optimizers` is the last of these. The others are loaded apart from it.
_OPTIMIZER_MODULES = (
    "keras.optimizers",
    "tensorflow.keras.optimizers",
    "keras.api._v2.keras.optimizers",
)


def are_asked_for() -> bool:
    return os.environ.get("ENVMATRIX_LEGACY_OPTIMIZERS") == "1"


@functools.lru_cache(maxsize=None)
def install() -> None:
    """Do so if the stack asks for it, and only once in a process."""
    if not are_asked_for():
        return
    for name in _OPTIMIZER_MODULES:
        when_imported(name, _replace_optimizers)
    when_imported("keras", lambda keras: wrap(keras.Model, "compile", _compile))


def _replace_optimizers(module: ModuleType) -> None:
    legacy = getattr(module, "legacy", None)
    for name in _OPTIMIZERS:
        if hasattr(legacy, name):
            setattr(module, name, getattr(legacy, name))


def _compile(
    original: Any, model: Any, optimizer: Any = "rmsprop", *given: Any, **named: Any
) -> Any:
    """An optimizer that is given by its name is a legacy one too."""
    if isinstance(optimizer, str):
        legacy = importlib.import_module("tensorflow").keras.optimizers.legacy
        classes = {name.lower(): getattr(legacy, name) for name in _OPTIMIZERS}
        if optimizer.lower() in classes:
            optimizer = classes[optimizer.lower()]()
    return original(model, optimizer, *given, **named)
