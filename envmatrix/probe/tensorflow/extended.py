"""The extended workloads, in Keras. Each has the layers of a slowdown that users have met."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from ..sizes import EXPANSION, LEARNING_RATE, OUTPUTS, ExtendedSize
from ..training import Training, Unsupported
from .training import benchmark_step


def training(name: str, size: ExtendedSize, precision: str) -> Training:
    layers = tf.keras.layers
    random = np.random.RandomState(0)
    if name == "embedding":
        batch = random.randint(size.words, size=size.shape).astype("int32")
    else:
        batch = random.standard_normal(size.shape).astype("float32")
    targets = random.rand(size.shape[0], OUTPUTS).astype("float32")
    inputs = tf.keras.Input(size.shape[1:], dtype=batch.dtype.name)
    outputs = layers.Dense(OUTPUTS)(_BODIES[name](inputs, size))
    model = tf.keras.Model(inputs, layers.Activation("linear", dtype="float32")(outputs))
    if name == "fit":
        return _fitting(model, batch, targets)
    # A constant would stay on the host, and be copied to the GPU at every step.
    wanted = tf.identity(targets)

    def loss(found: Any) -> Any:
        return tf.reduce_mean(tf.square(found - wanted))

    step = benchmark_step(model, tf.identity(batch), loss, scaled=precision == "fp16")
    return Training(step, size.shape[0])


def _fitting(model: Any, batch: Any, targets: Any) -> Training:
    """A step is a call of the function that `fit` has made, with whatever the release chose."""
    if not hasattr(model, "make_train_function"):
        raise Unsupported("the workload `fit` needs TensorFlow 2.2 or later")
    model.compile(optimizer=tf.keras.optimizers.Adam(LEARNING_RATE), loss="mse")
    dataset = tf.data.Dataset.from_tensors((batch, targets)).repeat()
    model.fit(dataset, steps_per_epoch=1, verbose=0)
    batches = iter(dataset)
    return Training(lambda: model.train_function(batches), len(batch), reset=model.reset_metrics)


def _normalized(features: Any, activation: str) -> Any:
    return tf.keras.layers.Activation(activation)(tf.keras.layers.BatchNormalization()(features))


def _mobile(images: Any, size: ExtendedSize) -> Any:
    """A block of EfficientNet. Its convolutions make Grappler choose a real model's layout."""
    layers = tf.keras.layers
    wide = EXPANSION * size.width
    features = _normalized(layers.Conv2D(wide, 1, use_bias=False)(images), "swish")
    strided = layers.DepthwiseConv2D(5, strides=2, padding="same", use_bias=False)
    features = _normalized(strided(features), "swish")
    doubling = layers.DepthwiseConv2D(3, padding="same", depth_multiplier=2, use_bias=False)
    features = _normalized(doubling(features), "swish")
    means = layers.Reshape((1, 1, 2 * wide))(layers.GlobalAveragePooling2D()(features))
    squeezed = layers.Conv2D(size.width, 1, activation="swish")(means)
    gates = layers.Conv2D(2 * wide, 1, activation="sigmoid")(squeezed)
    features = layers.Conv2D(size.width, 1, use_bias=False)(layers.Multiply()([features, gates]))
    return layers.GlobalAveragePooling2D()(layers.BatchNormalization()(features))


def _stem(images: Any, size: ExtendedSize) -> Any:
    """The first layer of ResNet-50, padded as Keras pads it."""
    layers = tf.keras.layers
    features = layers.Conv2D(size.width, 7, strides=2)(layers.ZeroPadding2D(3)(images))
    return layers.GlobalAveragePooling2D()(layers.ReLU()(features))


def _embedding(tokens: Any, size: ExtendedSize) -> Any:
    layers = tf.keras.layers
    return layers.GlobalAveragePooling1D()(layers.Embedding(size.words, size.width)(tokens))


def _lstm(sequences: Any, size: ExtendedSize) -> Any:
    return tf.keras.layers.LSTM(size.width)(sequences)


def _small_network(images: Any, size: ExtendedSize) -> Any:
    """Plain and depthwise convolutions, for which XLA chooses other kernels than TensorFlow."""
    layers = tf.keras.layers
    features = _normalized(layers.Conv2D(size.width, 3, padding="same")(images), "relu")
    features = _normalized(layers.DepthwiseConv2D(3, padding="same")(features), "relu")
    features = _normalized(layers.Conv2D(2 * size.width, 3, 2, padding="same")(features), "relu")
    return layers.GlobalAveragePooling2D()(features)


_BODIES = {
    "mobile": _mobile,
    "stem": _stem,
    "embedding": _embedding,
    "lstm": _lstm,
    "fit": _small_network,
}
