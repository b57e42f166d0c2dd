import tensorflow as tf


def model():
    layers = tf.keras.layers
    hidden = [layers.Dense(32, name=f"hidden_{n}", dtype="float32") for n in range(3)]
    return tf.keras.Sequential([tf.keras.Input((32,)), *hidden, layers.Dense(8, name="head")])
