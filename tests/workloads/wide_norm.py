"""Batch normalization over a ResNet's first feature maps, which outgrow a processor's cache."""

import tensorflow as tf


def make_step(precision):
    layers = tf.keras.layers
    outputs = inputs = tf.keras.Input((56, 56, 64))
    for _ in range(4):
        outputs = layers.BatchNormalization()(outputs)
    model = tf.keras.Model(inputs, layers.GlobalAveragePooling2D(dtype="float32")(outputs))
    batch = tf.random.uniform((8, 56, 56, 64), seed=0)

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(batch, training=True)))
        return loss, tape.gradient(loss, model.trainable_variables)

    return step
