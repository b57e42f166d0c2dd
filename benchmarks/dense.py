"""A user's workload: the gradients of a small multilayer perceptron."""

import tensorflow as tf


def make_step(precision):
    layers = tf.keras.layers
    outputs = inputs = tf.keras.Input((256,))
    for width, activation in ((256, "relu"), (256, "relu"), (8, None)):
        outputs = layers.Dense(width, activation=activation)(outputs)
    model = tf.keras.Model(inputs, layers.Activation("linear", dtype="float32")(outputs))
    batch = tf.random.uniform((16, 256), seed=0)

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(batch, training=True)))
        return loss, tape.gradient(loss, model.trainable_variables)

    return step
