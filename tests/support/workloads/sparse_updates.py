"""A large embedding with few rows used, all of which the optimizers of Keras 2.11 write anew."""

import numpy as np
import tensorflow as tf

ROWS = 200_000

model = tf.keras.Sequential([tf.keras.layers.Embedding(ROWS, 64), tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
words = np.random.randint(ROWS, size=(64_000, 1))
model.fit(words, np.ones((64_000, 1, 1)), epochs=100, verbose=0)
