"""Bilinear upsampling, forwards and backwards."""

import tensorflow as tf


def make_step(precision):
    layers = tf.keras.layers
    inputs = tf.keras.Input((16, 16, 16))
    larger = layers.UpSampling2D(interpolation="bilinear")(layers.Dense(16)(inputs))
    model = tf.keras.Model(inputs, layers.Dense(8)(layers.GlobalAveragePooling2D()(larger)))
    batch = tf.random.uniform((16, 16, 16, 16), seed=0)

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(tf.cast(model(batch, training=True), "float32")))
        return loss, tape.gradient(loss, model.trainable_variables)

    return step
