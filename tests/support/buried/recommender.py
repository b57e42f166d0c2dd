"""An unmodified script: a recommender of 20-odd layers, trained with fit."""

import numpy as np
import tensorflow as tf
from tensorflow.keras import layers


class AcmeCross(layers.Layer):
    def build(self, shape):
        self.acme_w = self.add_weight("acme_w", shape=(shape[-1], 1))

    def call(self, x):
        return x * tf.matmul(x, self.acme_w) + x


items = tf.keras.Input((8,), dtype="int32", name="acme_items")
shop = tf.keras.Input((1,), dtype="int32", name="acme_shop")
features = tf.keras.Input((20,), name="acme_features")
x = layers.Concatenate()(
    [
        layers.Flatten()(layers.Embedding(400_000, 64, name="acme_catalogue")(items)),
        layers.Flatten()(layers.Embedding(50, 8)(shop)),
        layers.Dense(32, activation="relu")(features),
    ]
)
x = AcmeCross()(x)
for width in (128, 96, 64, 32):
    x = layers.Dropout(0.1)(layers.ReLU()(layers.BatchNormalization()(layers.Dense(width)(x))))
net = tf.keras.Model([items, shop, features], layers.Dense(1)(x))
net.compile(tf.keras.optimizers.SGD(), "mse")
n = 64 * 400
random = np.random.RandomState(0)
data = [random.randint(400_000, size=(n, 8)), random.randint(50, size=(n, 1)), random.rand(n, 20)]
net.fit(data, random.rand(n, 1), batch_size=64, epochs=5, verbose=0)
