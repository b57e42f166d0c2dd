"""A residual network of 30-odd layers, with its own step."""

import numpy as np
import tensorflow as tf


def make_step(precision):
    layers = tf.keras.layers
    signal = tf.keras.Input((16, 4), name="acme_signal")
    x = layers.Conv1D(8, 3, padding="same")(signal)
    x = layers.Flatten()(layers.MaxPooling1D()(x))
    x = layers.Dense(192, name="acme_stem")(x)
    for width in (256, 384, 256, 192, 128):
        y = layers.Activation("relu")(layers.Dense(width)(layers.LayerNormalization()(x)))
        x = layers.Add()([x, layers.Dropout(0.1)(layers.Dense(192)(y))])
    net = tf.keras.Model(signal, layers.Dense(8, dtype="float32")(x))
    batch = tf.constant(np.random.RandomState(0).rand(32, 16, 4).astype("float32"))
    optimizer = tf.keras.optimizers.SGD(1e-4)

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(net(batch, training=True) ** 2)
        optimizer.apply_gradients(
            zip(tape.gradient(loss, net.trainable_weights), net.trainable_weights)
        )
        return loss

    return step
