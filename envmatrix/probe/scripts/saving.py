"""Keeping a script that is only being measured from saving over the results of a real run."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from . import steps
from .hooks import harmless, wrap

_is_training = False


def begin() -> None:
    """The first step has ended. What a script saves before that, it may need."""
    global _is_training
    _is_training = True


def guard(owner: Any, name: str) -> None:
    """Once training has begun, this function or method saves nothing to a path."""
    wrap(owner, name, _save)


def _save(original: Callable[..., Any], *given: Any, **named: Any) -> Any:
    paths = [value for value in (*given, *named.values()) if isinstance(value, (str, os.PathLike))]
    if not (_is_training and paths):
        return original(*given, **named)
    with harmless("stop the script before it saves"):
        steps.observer.before_save()
    return None
