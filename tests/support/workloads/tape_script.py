"""A GradientTape loop in bf16, with most of its layers left in float32, and a slow generator."""

import time

import tensorflow as tf

tf.keras.mixed_precision.set_global_policy("mixed_bfloat16")
layers = [tf.keras.layers.Dense(16, name="mixed")]
layers += [tf.keras.layers.Dense(16, dtype="float32", name=f"wide_{n}") for n in range(3)]
model = tf.keras.Sequential(layers)
optimizer = tf.keras.optimizers.SGD()


def batches():
    while True:
        time.sleep(0.05)
        yield tf.random.normal((8, 16))


@tf.function
def step(batch):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(model(batch) ** 2)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.weights), model.weights))
    return loss


for batch in batches():
    step(batch)
