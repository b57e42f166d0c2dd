"""Which of our modules hooks into which framework."""

from __future__ import annotations

import functools
import importlib
from types import ModuleType

from . import steps
from .hooks import when_imported

_PROBE = __name__.rsplit(".", 2)[0]
# What a script imports, and the module of the probe whose `install(module)` is then called.
_HOOKS = {
    "jax": "jax.script",
    "torch": "torch.script",
    "tensorflow": "tensorflow.script",
    "keras": "keras.script",
    "tf_keras": "keras.script",
}
NAMES = tuple(_HOOKS)


def observe(observer: steps.Observer) -> None:
    """From now on, tell the observer of the steps of any framework that this process imports."""
    steps.observer = observer
    for imported, ours in _HOOKS.items():
        when_imported(imported, functools.partial(_install, ours))


def _install(ours: str, module: ModuleType) -> None:
    importlib.import_module(f"{_PROBE}.{ours}").install(module)
