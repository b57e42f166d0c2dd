import time

import numpy as np
import tensorflow as tf


def model():
    return tf.keras.Sequential([tf.keras.layers.Dense(16), tf.keras.layers.Dense(1)])


def dataset():
    while True:
        time.sleep(0.02)
        yield np.ones((8, 16), "float32"), np.ones((8, 1), "float32")
