"""A Keras script that takes as many steps as it is told. Cumsum is its one costly op on the CPU."""

import sys

import tensorflow as tf


class PartlyOnCpu(tf.keras.layers.Layer):
    def call(self, values):
        mean = tf.reduce_mean(values)
        with tf.device("CPU"):
            summed = tf.cumsum(values, axis=1)
            scalar = tf.tanh(mean)
        return summed * scalar


with tf.device("CPU"):
    batch = (tf.ones((64, 4096)), tf.ones((64, 1)))
dataset = tf.data.Dataset.from_tensors(batch).repeat(int(sys.argv[1]))
dataset = dataset.map(lambda inputs, targets: (tf.sin(inputs), targets))
model = tf.keras.Sequential([PartlyOnCpu(), tf.keras.layers.Dense(1)])
if hasattr(tf.keras, "ops"):  # Keras 3
    model.compile(optimizer="sgd", loss="mse", jit_compile=False)
else:
    plain_optimizers = getattr(tf.keras.optimizers, "legacy", tf.keras.optimizers)
    model.compile(optimizer=plain_optimizers.SGD(), loss="mse")
model.fit(dataset, verbose=0)
