"""A model that envmatrix compiles, and makes data for."""

import tensorflow as tf


def model():
    layers = tf.keras.layers
    return tf.keras.Sequential([tf.keras.Input((16,)), layers.Dense(16), layers.Dense(4)])
