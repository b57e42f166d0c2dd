"""Noticing that a script spreads its work over several devices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import steps
from .hooks import harmless


def on_all_devices(original: Callable[..., Any], *given: Any, **named: Any) -> Any:
    """A wrapper for a function that only such a script calls."""
    with harmless("give the script all its GPUs"):
        steps.observer.needs_all_devices()
    return original(*given, **named)
