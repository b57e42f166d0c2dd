"""Noting what each Keras layer of a script computes in, as it is called or traced."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..scripts import steps
from ..scripts.hooks import harmless, wrap
from ..scripts.layer_notes import LayerNotes


def watch(keras: Any) -> None:
    def on_call(call: Callable[..., Any], layer: Any, *given: Any, **named: Any) -> Any:
        output = call(layer, *given, **named)
        notes = steps.observer.layer_notes
        if notes:
            with harmless("see what a layer computes in"):
                _note(notes, layer, output)
                notes.policy_dtype = _policy_dtype(keras)
        return output

    wrap(keras.layers.Layer, "__call__", on_call)


def _note(notes: LayerNotes, layer: Any, output: Any) -> None:
    while isinstance(output, (list, tuple)) and output:
        output = output[0]
    notes.names.add(layer.name)
    kind = type(layer).__name__
    is_symbolic = "KerasTensor" in type(output).__name__  # a model is being put together
    has_sublayers = len([*getattr(layer, "_flatten_layers", tuple)()]) > 1
    # An RNN stands for its cell, which may never be called.
    is_leaf = not has_sublayers or hasattr(layer, "cell")
    if is_symbolic or not is_leaf or "Embedding" in kind or "Norm" in kind:
        return
    matrix = next((weight for weight in layer.weights if len(weight.shape) > 1), None)
    if matrix is not None and "float" in str(getattr(output, "dtype", "")):
        widths = tuple(matrix.shape)[-2:]
        notes.add(id(layer), name=layer.name, kind=kind, dtype=output.dtype, widths=widths)


def _policy_dtype(keras: Any) -> str | None:
    """Up to TensorFlow 2.3, the policies are among its experiments."""
    policies = getattr(keras, "mixed_precision", None)
    if not hasattr(policies, "global_policy"):
        policies = getattr(policies, "experimental", None)
    return policies.global_policy().compute_dtype if policies else None
