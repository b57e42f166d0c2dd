"""Ways to train with Keras alone, on any backend. Each takes six steps, or makes six calls."""

import os
import tempfile
from pathlib import Path

import numpy as np

if os.environ.get("KERAS_BACKEND", "tensorflow") == "tensorflow":
    import tensorflow as tf

    keras = tf.keras
    keras.layers  # noqa: B018  (so that it is imported once, and not in each fork)
else:
    import keras

X = np.random.RandomState(0).rand(24, 8).astype("float32")
Y = X[:, :2].copy()


def network(**layer):
    layers = [keras.layers.Dense(16, **layer), keras.layers.Dense(2, **layer)]
    return keras.Sequential([keras.Input((8,)), *layers])


def compiled(model=None, **options):
    model = model or network()
    model.compile("sgd", "mse", **options)
    return model


def fit():
    compiled().fit(X, Y, batch_size=8, epochs=2, validation_data=(X, Y), verbose=0)


def fit_eagerly():
    compiled(run_eagerly=True).fit(X, Y, batch_size=4, verbose=0)


def fit_twice():
    for _ in range(2):
        compiled().fit(X, Y, batch_size=8, verbose=0)


def fit_in_executions():
    compiled(steps_per_execution=3).fit(X, Y, batch_size=4, verbose=0)


def fit_with_checkpoints():
    """Returns what it has saved."""
    with tempfile.TemporaryDirectory() as folder:
        saver = keras.callbacks.ModelCheckpoint(f"{folder}/m.weights.h5", save_weights_only=True)
        compiled().fit(X, Y, 4, 1, 0, [saver, keras.callbacks.CSVLogger(f"{folder}/log.csv")])
        return [path.name for path in Path(folder).iterdir()]


def fit_mixed():
    keras.mixed_precision.set_global_policy("mixed_float16")
    fit()


def fit_mixed_layers():
    model = network(dtype=keras.mixed_precision.Policy("mixed_float16"))
    compiled(model).fit(X, Y, batch_size=4, verbose=0)


def fit_after_clearing():
    keras.backend.clear_session()
    keras.mixed_precision.set_global_policy("float32")
    fit()


def train_on_batch():
    first = compiled()
    second = compiled()
    for _ in range(6):
        first.train_on_batch(X, Y)
        second.train_on_batch(X, Y)


def predict():
    network().predict(X, batch_size=4, verbose=0)


def predict_on_batch():
    model = network()
    for _ in range(6):
        model.predict_on_batch(X)


def call():
    inputs = keras.Input((8,))
    model = keras.Model(inputs, network()(inputs))
    for _ in range(6):
        model(X)
