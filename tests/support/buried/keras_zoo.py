"""Many kinds of layer and op. Each name with "acme" in it, and each 1234, is the user's own."""

import os

import numpy as np
import tensorflow as tf

keras = __import__("tf_keras") if os.environ.get("ZOO_TF_KERAS") else tf.keras
layers = keras.layers


def acme_activation(x):
    return tf.nn.softsign(x)


class AcmeDense(layers.Dense):
    """A subclass of one of Keras's layers is the user's too."""


class AcmeLayer(layers.Layer):
    def build(self, shape):
        self.acme_table = self.add_weight(name="acme_table", shape=(50, 8))

    def call(self, x, ids):
        x = tf.image.resize(x, (12, 12), name="acme_resize") * [0.1234, 0.5, 0.25]
        x = tf.raw_ops.MaxPool(input=x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME")
        x = tf.reshape(x, (tf.shape(x)[0], 6, -1))[:, :, :8]
        labels = tf.constant([1234] * 4) % 50
        return tf.einsum("abc,ac->abc", x, tf.gather(self.acme_table, labels)) + ids


def make_step(precision):
    image = keras.Input((8, 8, 3), name="acme_image")
    words = keras.Input((6,), dtype="int32", name="acme_words")
    x = layers.Normalization(mean=[0.1234] * 3, variance=[1234.0] * 3)(image)
    start = keras.initializers.Constant(0.1234)
    x = layers.Conv2D(3, 3, padding="same", kernel_initializer=start, name="acme_conv")(x)
    x = layers.MaxPooling2D()(layers.ReLU(6.0)(layers.BatchNormalization()(x)))
    text = layers.Embedding(100, 8, name="acme_vocabulary")(words)
    text = layers.Bidirectional(layers.GRU(4, return_sequences=True, name="acme_gru"))(text)
    x = AcmeLayer()(x, text)
    x = layers.MultiHeadAttention(2, 4)(x, x)
    x = layers.Lambda(lambda acme: tf.math.erf(acme))(layers.LayerNormalization()(x))
    x = AcmeDense(8)(layers.Dense(8, activation=acme_activation)(x))
    x = layers.Dropout(0.5)(layers.Dense(8, activation="gelu")(layers.Add()([x, text])))
    net = keras.Model([image, words], layers.Dense(5)(layers.Flatten()(x)), name="acme_net")
    batch = [tf.ones((4, 8, 8, 3)), tf.constant(np.arange(24).reshape(4, 6) + 70, "int32")]
    loss_of = keras.losses.SparseCategoricalCrossentropy(from_logits=True, name="acme_loss")
    optimizer = keras.optimizers.Adam(0.1234, amsgrad=True, name="acme_optimizer")

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = loss_of(tf.constant([1, 2, 3, 4]), net(batch, training=True))
        weights = net.trainable_weights
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        return loss

    return step
