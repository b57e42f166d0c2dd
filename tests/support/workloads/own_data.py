"""A model with its own optimizer, loss and data."""

import numpy as np
import tensorflow as tf


def model():
    layers = tf.keras.layers
    network = tf.keras.Sequential(
        [layers.Dense(16), layers.Dense(4), layers.Softmax(dtype="float32")]
    )
    network.compile(optimizer="adam", loss="sparse_categorical_crossentropy")
    return network


def dataset():
    for _ in range(3):
        yield np.random.rand(8, 16).astype("float32"), np.random.randint(4, size=8)
