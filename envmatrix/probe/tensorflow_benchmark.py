"""The models of the standard benchmark.

GPU sizes are multiples of 8 and fill the tensor cores, in about 3 GB for all twelve cases.
CPU sizes keep fp32 above half a millisecond, and fp16, which is emulated up to 2.15, under 100.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

_HEADS = 8

# The shape of one batch.
_SHAPES: dict[str, dict[str, tuple[int, ...]]] = {
    "dense": {"cpu": (32, 256), "gpu": (8192, 2048)},
    "conv": {"cpu": (4, 16, 16, 16), "gpu": (64, 56, 56, 128)},
    "depthwise": {"cpu": (4, 16, 16, 32), "gpu": (64, 56, 56, 128)},
    "upsample": {"cpu": (8, 16, 16, 16), "gpu": (32, 64, 64, 64)},
    "norm": {"cpu": (16, 32, 32, 32), "gpu": (64, 56, 56, 128)},
    "attention": {"cpu": (2, 48, 64), "gpu": (32, 512, 512)},
}


def build(name: str, device: str) -> tuple[Any, Any]:
    """A model and its batch."""
    layers = tf.keras.layers
    shape = _SHAPES[name][device]
    width, depth = shape[-1], 4 if device == "gpu" else 2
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
        # Normalization is bound by memory, so its batch is larger than a core's cache. The first
        # layer needs no gradient for its input, so it must be one of several.
        "norm": lambda: [layers.BatchNormalization() for _ in range(4)],
        "attention": lambda: [_self_attention(width)],
    }[name]()
    pools = {3: layers.GlobalAveragePooling1D, 4: layers.GlobalAveragePooling2D}
    if len(shape) in pools:
        body.append(pools[len(shape)]())
    outputs = inputs = tf.keras.Input(shape[1:])
    for layer in (*body, layers.Dense(8), layers.Activation("linear", dtype="float32")):
        outputs = layer(outputs)
    batch = np.random.RandomState(0).standard_normal(shape).astype("float32")
    # A constant would stay on the host, and be copied to the GPU at every step.
    return tf.keras.Model(inputs, outputs), tf.identity(batch)


def _self_attention(width: int) -> Any:
    """Keras has its own only from 2.4, and rewrites it; this is the same in every release."""

    class SelfAttention(tf.keras.layers.Layer):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.project = tf.keras.layers.Dense(3 * width)
            self.merge = tf.keras.layers.Dense(width)

        def call(self, tokens: Any) -> Any:
            length, size = tokens.shape[1], width // _HEADS
            heads = tf.reshape(self.project(tokens), (-1, length, 3, _HEADS, size))
            query, key, value = tf.unstack(tf.transpose(heads, (2, 0, 3, 1, 4)))
            weights = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) * size**-0.5)
            mixed = tf.transpose(tf.matmul(weights, value), (0, 2, 1, 3))
            return self.merge(tf.reshape(mixed, (-1, length, width)))

    return SelfAttention()
