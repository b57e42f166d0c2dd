"""Acting as if the user had edited their code, to try that edit as a remedy.

Each edit is asked for by a variable of the stack. Nothing here imports a framework early.
"""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Callable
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
    return any(os.environ.get(name) == value for name, value in _EDITS)


@functools.lru_cache(maxsize=None)
def install() -> None:
    """Make the edits that are asked for, once in a process."""
    for (name, value), edit in _EDITS.items():
        if os.environ.get(name) == value:
            edit()


def _never_compile() -> None:
    """As if the code passed `jit_compile=False` everywhere."""

    def function(original: Any, *given: Any, jit_compile: Any = None, **named: Any) -> Any:
        return original(*given, **named)

    when_imported("tensorflow", lambda tf: wrap(tf, "function", function))


def _use_legacy_optimizers() -> None:
    """As if the code took its optimizers from `keras.optimizers.legacy`, in Keras 2.11 to 2.15."""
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


_EDITS: dict[tuple[str, str], Callable[[], None]] = {
    ("ENVMATRIX_JIT_COMPILE", "0"): _never_compile,
    ("ENVMATRIX_LEGACY_OPTIMIZERS", "1"): _use_legacy_optimizers,
}
