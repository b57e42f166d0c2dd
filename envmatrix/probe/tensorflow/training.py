"""Training steps for Keras 2 and Keras 3."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from ..sizes import LEARNING_RATE
from ..training import SYNTHETIC_BATCH, Feed, Training, Unsupported


def benchmark_step(model: Any, inputs: Any, loss_of: Any, *, scaled: bool) -> Callable[[], Any]:
    """Forward, loss, gradients and update, without XLA."""
    sgd = tf.keras.optimizers.SGD
    # The optimizers of 2.11 to 2.15 compile themselves on a GPU unless told not to.
    plain = {"jit_compile": False} if "jit_compile" in inspect.signature(sgd).parameters else {}
    optimizer = sgd(learning_rate=LEARNING_RATE, **plain)
    weights = model.trainable_variables
    # A function that creates variables is traced twice, and its first graph is thrown away.
    if hasattr(optimizer, "_create_all_weights"):
        optimizer._create_all_weights(weights)
    elif hasattr(optimizer, "build"):
        optimizer.build(weights)
    if scaled:
        mixed = tf.keras.mixed_precision
        if hasattr(mixed, "LossScaleOptimizer"):
            optimizer = mixed.LossScaleOptimizer(optimizer)
        else:
            optimizer = mixed.experimental.LossScaleOptimizer(optimizer, "dynamic")
    keras_2 = hasattr(optimizer, "get_scaled_loss")
    if scaled and not keras_2:
        optimizer.build(weights)

    def step() -> Any:
        with tf.GradientTape() as tape:
            loss = loss_of(model(inputs, training=True))
            objective = loss
            if scaled:
                scale = optimizer.get_scaled_loss if keras_2 else optimizer.scale_loss
                objective = scale(loss)
        gradients = tape.gradient(objective, weights)
        if keras_2:  # Keras 3 unscales them as it applies them
            gradients = optimizer.get_unscaled_gradients(gradients)
        optimizer.apply_gradients(list(zip(gradients, weights)))
        return loss

    # AutoGraph would only add seconds of tracing: there is no control flow to convert.
    traced: Callable[[], Any] = tf.function(step, autograph=False)
    return traced


def keras_step(model: Any, dataset: Iterable[Any] | None, batch_size: int | None) -> Training:
    """One step as `fit` takes it, with the model's own `compile` or the release's defaults."""
    if not hasattr(model, "train_on_batch"):
        raise Unsupported("model() must return a Keras model")
    is_compiled = getattr(model, "optimizer", None) is not None
    batches = Feed(
        [_synthetic(model, batch_size or SYNTHETIC_BATCH)] if dataset is None else dataset,
        _as_tensors,
    )
    inputs, *rest = batches.last
    size = int(tf.nest.flatten(inputs)[0].shape[0])
    feed = None if dataset is None else batches
    model(inputs)  # builds a subclassed model
    # Hugging Face's models bring their own loss, as any must whose batches have no targets.
    if not is_compiled and (hasattr(model, "hf_compute_loss") or not rest):
        model.compile(optimizer="sgd")
    elif not is_compiled:
        labels = tf.nest.flatten(rest)[0]
        is_classes = labels.dtype.is_integer and (len(labels.shape) == 1 or labels.shape[-1] == 1)
        classes = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile(optimizer="sgd", loss=classes if is_classes else "mse")
    if not hasattr(model, "train_step"):
        return Training(lambda: model.train_on_batch(*next(batches)), size, feed)
    compiled = getattr(model, "jit_compile", None) or getattr(model, "_jit_compile", None)
    step = model.train_step
    if not model.run_eagerly:
        step = tf.function(step, jit_compile=True) if compiled else tf.function(step)
    return Training(lambda: step(next(batches)), size, feed, reset=model.reset_metrics)


def _as_tensors(batch: Any) -> tuple[Any, ...]:
    """A dict alone is the inputs. A tokenizer's output is a mapping that Keras does not know."""
    parts = [batch] if isinstance(batch, Mapping) else batch
    plain = tuple(dict(part) if isinstance(part, Mapping) else part for part in parts)
    return tuple(tf.nest.map_structure(tf.convert_to_tensor, plain))


def _synthetic(model: Any, size: int) -> tuple[Any, Any]:
    specs = getattr(model, "inputs", None)
    if not specs or any(None in tuple(spec.shape)[1:] for spec in specs):
        raise Unsupported("the model's input shape is not fixed, so the workload needs dataset()")
    random = np.random.RandomState(0)

    def batch(spec: Any) -> Any:
        shape = (spec.shape[0] or size, *spec.shape[1:])
        return tf.identity(tf.cast(random.rand(*shape), spec.dtype))

    inputs = [batch(spec) for spec in specs] if len(specs) > 1 else batch(specs[0])
    loss = getattr(model, "loss", None)
    is_sparse = "sparse" in str(getattr(loss, "name", loss)).lower()

    def target(output: Any) -> Any:
        if is_sparse:
            return tf.identity(random.randint(output.shape[-1], size=tuple(output.shape)[:-1]))
        return tf.identity(random.rand(*output.shape).astype("float32"))

    return inputs, tf.nest.map_structure(target, model(inputs))
