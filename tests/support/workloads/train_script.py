"""A script that knows nothing of envmatrix, and would train for ever."""

import sys
import time
from pathlib import Path

import numpy as np
import tensorflow as tf


def batches():
    while True:
        time.sleep(float(sys.argv[1]))
        yield np.full((8, 16), float(sys.argv[2]), "float32"), np.ones((8, 1), "float32")


tf.keras.mixed_precision.set_global_policy("mixed_float16")
layers = tf.keras.layers
model = tf.keras.Sequential([layers.Dense(16, name="first"), layers.Dense(1, dtype="float32")])
model.compile("sgd", "mse")
saving = tf.keras.callbacks.ModelCheckpoint("best.weights.h5", save_weights_only=True)
model.fit(batches(), None, None, 10**6, 0, [saving], steps_per_epoch=10)
Path("finished").touch()
