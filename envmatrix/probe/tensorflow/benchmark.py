"""The models of the standard benchmark, in Keras."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from ..sizes import HEADS, NORMS, OUTPUTS, Size


def build(name: str, size: Size) -> tuple[Any, Any, Any]:
    """A model, its batch, and a function from its outputs to the loss."""
    layers = tf.keras.layers
    shape, width, depth = size
    body = {
        "dense": lambda: [layers.Dense(width, activation="relu") for _ in range(depth)],
        "conv": lambda: [
            layers.Conv2D(width, 3, padding="same", activation="relu") for _ in range(depth)
        ],
        "depthwise": lambda: [
            layers.DepthwiseConv2D(3, padding="same", activation="relu") for _ in range(depth)
        ],
        # Weights come first, so that the gradient has to pass through the resize.
        "upsample": lambda: [
            layers.Conv2D(width, 1),
            layers.UpSampling2D(2, interpolation="bilinear"),
        ],
        "norm": lambda: [layers.BatchNormalization() for _ in range(NORMS)],
        "attention": lambda: [self_attention(width)],
    }[name]()
    pools = {3: layers.GlobalAveragePooling1D, 4: layers.GlobalAveragePooling2D}
    if len(shape) in pools:
        body.append(pools[len(shape)]())
    inputs = tf.keras.Input(shape[1:])
    outputs = inputs
    for layer in (*body, layers.Dense(OUTPUTS), layers.Activation("linear", dtype="float32")):
        outputs = layer(outputs)
    batch = np.random.RandomState(0).standard_normal(shape).astype("float32")
    # A constant would stay on the host, and be copied to the GPU at every step.
    targets = tf.identity(np.random.RandomState(1).rand(shape[0], OUTPUTS).astype("float32"))
    model = tf.keras.Model(inputs, outputs)
    return model, tf.identity(batch), lambda found: tf.reduce_mean(tf.square(found - targets))


def self_attention(width: int) -> Any:
    """A layer that is the same in every release. Keras's own came in 2.4, and keeps changing."""

    class SelfAttention(tf.keras.layers.Layer):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.project = tf.keras.layers.Dense(3 * width)
            self.merge = tf.keras.layers.Dense(width)

        def call(self, tokens: Any) -> Any:
            length = tokens.shape[1]
            size = width // HEADS
            heads = tf.reshape(self.project(tokens), (-1, length, 3, HEADS, size))
            query, key, value = tf.unstack(tf.transpose(heads, (2, 0, 3, 1, 4)))
            weights = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) * size**-0.5)
            mixed = tf.transpose(tf.matmul(weights, value), (0, 2, 1, 3))
            return self.merge(tf.reshape(mixed, (-1, length, width)))

    return SelfAttention()
