"""Recording the layers, losses and optimizers of a Keras that runs on TensorFlow."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from ..keras.settings import public_name, settings
from ..recording import Recorder, parameters


class KerasHooks:
    """These are the hooks on one Keras. A workload may have two: `keras` and `tf_keras`."""

    def __init__(self, recorder: Recorder, statement: str, keras: Any) -> None:
        self.statement = statement  # that imports it
        self.calls = 0
        self.fit_batches = 0
        self.is_compiled_model = False
        self._recorder = recorder
        self._keras = keras
        self._is_training = False

    def install(self) -> None:
        patch = self._recorder.patch
        patch(self._keras.layers.Layer, "__call__", self._on_layer)
        patch(self._keras.losses.Loss, "__call__", self._on_layer)
        patch(self._keras.callbacks.CallbackList, "on_train_batch_begin", self._on_fit_batch)
        for kind in _optimizer_classes(self._keras):
            for name in vars(kind).keys() & {"apply", "apply_gradients"}:
                patch(kind, name, self._on_update)

    def _on_layer(
        self,
        call: Callable[..., Any],
        layer: Any,
        *given: Any,
        **named: Any,
    ) -> Any:
        was_training = self._is_training
        if isinstance(named.get("training"), bool):  # Keras hands it down to the layers within
            self._is_training = named["training"]
        if isinstance(layer, self._keras.Model) and getattr(layer, "optimizer", None) is not None:
            self.is_compiled_model = True
        self.calls += 1
        try:
            return self._recorder.around(
                lambda: self._layer_call(layer, given, named),
                lambda: call(layer, *given, **named),
            )
        finally:
            self._is_training = was_training

    def _layer_call(
        self, layer: Any, given: tuple[Any, ...], named: dict[str, Any]
    ) -> dict[str, Any]:
        function = public_name(self._keras, layer)
        own = settings(self._recorder, self._keras, layer)
        named = {name: value for name, value in named.items() if not _is_absent(value)}
        named.pop("training", None)
        arguments = self._recorder.arguments(layer.call, given, named)
        if self._is_training and "training" in list(parameters(layer.call))[len(given) :]:
            arguments.append({"name": "training", "code": "True", "is_optional": True})
        self._recorder.limit_indices([*given, *named.values()], getattr(layer, "weights", ()))
        if getattr(layer, "weights", None) and not layer.trainable:
            own.append({"name": "trainable", "code": "False", "is_optional": True})
        is_loss = isinstance(layer, self._keras.losses.Loss)
        policy = None if is_loss else getattr(layer, "dtype_policy", None) or layer._dtype_policy
        return {
            "function": function,
            "is_layer": True,
            "settings": own,
            "arguments": arguments,
            "weights": [
                self._recorder.number(one) for one in getattr(layer, "trainable_weights", ())
            ],
            "precision": policy.name if policy else None,
        }

    def _on_fit_batch(self, original: Callable[..., Any], *given: Any, **named: Any) -> Any:
        self.fit_batches += 1
        return original(*given, **named)

    def _on_update(
        self,
        apply: Callable[..., Any],
        optimizer: Any,
        gradients: Any = None,
        *given: Any,
        **named: Any,
    ) -> Any:
        if gradients is None:
            gradients = named.pop("grads_and_vars" if "grads_and_vars" in named else "grads")
        gradients = list(gradients)  # it may be a zip, which can be read only once
        pairs = gradients
        if apply.__name__ == "apply":
            weights = given[0] if given else named.get("trainable_variables")
            pairs = list(zip(gradients, weights or getattr(optimizer, "_trainable_variables", ())))
        update = self._recorder.described(lambda: self._update(optimizer, pairs))
        if update:
            self._recorder.updates.append(update)
            self.calls += 1
        return self._recorder.unrecorded(apply, optimizer, gradients, *given, **named)

    def _update(self, optimizer: Any, pairs: list[Any]) -> dict[str, Any]:
        inner = getattr(optimizer, "inner_optimizer", optimizer)
        weights: dict[str, list[int]] = {"dense": [], "sparse": []}
        for gradient, weight in pairs:
            if gradient is not None:
                kind = "sparse" if isinstance(gradient, tf.IndexedSlices) else "dense"
                weights[kind].append(self._recorder.number(weight))
        function = public_name(self._keras, inner)
        own = settings(self._recorder, self._keras, inner)
        if not tf.config.get_visible_devices("GPU"):  # Keras 2 has then turned this off itself
            own = [one for one in own if one["name"] != "jit_compile"]
        return {
            "function": function,
            "settings": own,
            "is_scaled": inner is not optimizer,
            **weights,
        }


def interfaces() -> dict[str, Any]:
    """Each distinct Keras that is loaded, by the statement that imports it."""
    found = {"from tensorflow import keras": tf.keras}
    for statement, name in (("import keras", "keras"), ("import tf_keras as keras", "tf_keras")):
        keras = sys.modules.get(name)
        base = getattr(getattr(keras, "layers", None), "Layer", None)
        if base and all(base is not other.layers.Layer for other in found.values()):
            found[statement] = keras
    return found


def _optimizer_classes(keras: Any) -> set[type]:
    families = [getattr(keras.optimizers, name, None) for name in ("legacy", "experimental")]
    bases = [getattr(family, "Optimizer", None) for family in (keras.optimizers, *families)]
    waiting = [kind for base in filter(None, bases) for kind in base.__mro__]
    waiting = [kind for kind in waiting if "Optimizer" in kind.__name__]
    found = set()
    while waiting:
        kind = waiting.pop()
        found.add(kind)
        waiting += type.__subclasses__(kind)
    return found


def _is_absent(value: Any) -> bool:
    """A layer with two inputs gets [None, None] for a mask."""
    return all(part is None for part in tf.nest.flatten(value))
