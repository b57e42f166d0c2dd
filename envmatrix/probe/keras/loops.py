"""What Keras's loops tell of themselves, on any backend."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..framework import Usage
from ..scripts.steps import Loop


class KerasLoop(Loop):
    """A loop in which Keras runs a model. Its `framework` is Keras's backend."""

    is_busy = False  # within a call of the script's, whose inner calls do not count

    def use(self, model: Any) -> None:
        self.model = model
        self.optimizer = getattr(model, "optimizer", None)

    def begin_fit(self, model: Any) -> None:
        if getattr(model, "optimizer", None) is not self.optimizer:
            self.phase += 1
        self.use(model)
        self.announce()

    def forget_losses(self) -> None:
        if self.model is not None and self.framework != "jax":  # there `fit` has taken the state
            self.model.reset_metrics()

    @contextmanager
    def busy(self) -> Iterator[None]:
        was_busy = self.is_busy
        self.is_busy = True
        try:
            with self.exclusively():
                yield
        finally:
            self.is_busy = was_busy

    def note_length(self, callbacks: Any) -> None:
        given = callbacks.params or {}
        self.length = (given.get("steps") or 0) * (given.get("epochs") or 0) or None

    def steps_between(self, first: int, last: int, callbacks: Any) -> int:
        """How many steps one execution took. Early Keras 3 gives its first batch as its last."""
        if last > first or not hasattr(self.model, "compute_output_spec"):
            return int(last - first + 1)
        each = int(self.model.steps_per_execution)
        in_epoch = (callbacks.params or {}).get("steps")
        return max(min(each, in_epoch - first), 1) if in_epoch else each

    def usage(self, loss: Any) -> Usage:
        """Only TensorFlow keeps a graph to look at. Elsewhere the layers tell their dtype."""
        usage = super().usage(loss)
        if self.framework == "tensorflow" or self.model is None:
            return usage
        dtypes = Counter(layer.compute_dtype for layer in _layers_with_weights(self.model))
        return usage._replace(dtype=dtypes.most_common(1)[0][0] if dtypes else usage.dtype)


def _layers_with_weights(model: Any) -> Iterator[Any]:
    for layer in model.layers:
        if hasattr(layer, "layers"):
            yield from _layers_with_weights(layer)
        elif layer.weights:
            yield layer
