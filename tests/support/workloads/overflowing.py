"""The batches grow, until after some 150 steps one layer's sums pass 65504."""

import itertools

import numpy as np
import tensorflow as tf


def model():
    layers = tf.keras.layers
    constant = tf.keras.initializers.Constant
    frozen = {"trainable": False, "use_bias": False}
    return tf.keras.Sequential(
        [
            layers.Dense(8, name="calm", kernel_initializer=constant(1 / 8), **frozen),
            layers.Dense(8, name="loud", kernel_initializer=constant(55), **frozen),
            layers.Dense(8, name="quiet", kernel_initializer=constant(1e-6), **frozen),
            layers.Dense(1, name="head", dtype="float32"),
        ]
    )


def dataset():
    for step in itertools.count():
        yield np.full((8, 8), step, "float32"), np.zeros((8, 1), "float32")
