"""Capping TensorFlow's share of the GPU, whatever the workload asks for itself.

A cap that is set through `tf.config` makes a later `set_memory_growth` an error, and is undone by
the workload's own limits. So it is put into each configuration as TensorFlow is about to use it.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from tensorflow.python.client import session
from tensorflow.python.eager import context

from ..scripts.hooks import wrap


def install(limit: int) -> None:
    """The limit is in bytes."""
    own_config = context.Context.config.fget
    context.Context.config = property(lambda self: _capped(own_config(self), limit))

    def start_session(
        start: Callable[..., None],
        self: Any,
        target: str = "",
        graph: Any = None,
        config: Any = None,
    ) -> None:
        # Without a configuration, a session takes the context's.
        start(self, target, graph, None if config is None else _capped(config, limit))

    wrap(session.BaseSession, "__init__", start_session)


def _capped(config: Any, limit: int) -> Any:
    """A copy, whose logical devices have no more than the limit between them."""
    if not (config.device_count.get("GPU", 1) and context.context().list_physical_devices("GPU")):
        return config
    config = copy.deepcopy(config)
    config.gpu_options.per_process_gpu_memory_fraction = 0  # TensorFlow refuses it beside a limit
    megabytes = limit >> 20
    cards = config.gpu_options.experimental.virtual_devices
    card = cards[0] if cards else cards.add()  # a capped worker is shown only one
    asked = list(card.memory_limit_mb) or [megabytes]
    share = min(1, megabytes / sum(asked))
    card.memory_limit_mb[:] = [part * share for part in asked]
    return config
