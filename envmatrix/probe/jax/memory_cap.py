"""Keeping our cap on the GPU's memory from clashing with the user's own.

The cap comes as XLA_PYTHON_CLIENT_MEM_FRACTION. Later releases have a second name for that
variable, and refuse to start if both are set.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from jax._src.lib import xla_client

from ..scripts.hooks import wrap

_OURS = "XLA_PYTHON_CLIENT_MEM_FRACTION"
_SECOND_NAME = "XLA_CLIENT_MEM_FRACTION"


def install() -> None:
    """Call this before JAX starts its backend."""
    wrap(xla_client, "generate_pjrt_gpu_plugin_options", _with_smaller_share)


def _with_smaller_share(generate: Callable[..., Any], *given: Any, **named: Any) -> Any:
    if os.environ.get(_OURS) and os.environ.get(_SECOND_NAME):
        os.environ[_OURS] = min(os.environ[_OURS], os.environ.pop(_SECOND_NAME), key=float)
    return generate(*given, **named)
