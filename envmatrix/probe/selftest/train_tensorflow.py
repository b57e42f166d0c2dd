"""An ordinary Keras script, which knows nothing of envmatrix."""

import numpy as np
import tensorflow as tf

for gpu in tf.config.list_physical_devices("GPU"):
    tf.config.experimental.set_memory_growth(gpu, True)

model = tf.keras.Sequential(
    [tf.keras.layers.Dense(64, activation="relu"), tf.keras.layers.Dense(8, dtype="float32")]
)
model.compile("sgd", "mse")
inputs = np.random.rand(16384, 64).astype("float32")
model.fit(inputs, inputs[:, :8], batch_size=32, epochs=1000, verbose=0)
