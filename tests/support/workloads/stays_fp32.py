"""A step that ignores the policy."""

import tensorflow as tf


def make_step(precision):
    layer = tf.keras.layers.Dense(8, dtype="float32")
    return tf.function(lambda: tf.reduce_mean(layer(tf.ones((8, 8)))))
