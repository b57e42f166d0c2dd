"""Predict a customer's rating from the last eight products that they looked at."""

import numpy as np
import tensorflow as tf

PRODUCTS = 100_000

# Made-up data: each product has a hidden quality, and a rating is the mean of eight.
random = np.random.default_rng(0)
quality = random.uniform(1, 5, size=PRODUCTS)
histories = random.zipf(1.2, size=(50_000, 8)) % PRODUCTS
ratings = quality[histories].mean(axis=1)

model = tf.keras.Sequential(
    [
        tf.keras.Input(shape=(8,), dtype="int64"),
        tf.keras.layers.Embedding(PRODUCTS, 64),
        tf.keras.layers.GlobalAveragePooling1D(),
        tf.keras.layers.Dense(64, activation="relu"),
        tf.keras.layers.Dense(1),
    ]
)
model.compile(optimizer=tf.keras.optimizers.SGD(learning_rate=0.05), loss="mse")
model.fit(histories, ratings, batch_size=128, epochs=3, verbose=2)
