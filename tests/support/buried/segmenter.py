"""A U-Net of 30-odd layers, with a layer of its own."""

from tensorflow import keras
from tensorflow.keras import layers


class AcmeGate(layers.Layer):
    def build(self, shape):
        self.acme_gain = self.add_weight(name="acme_gain", shape=(shape[-1],), initializer="ones")

    def call(self, x):
        return x * keras.activations.sigmoid(x * self.acme_gain)


def block(x, width, name):
    x = layers.Conv2D(width, 3, padding="same", use_bias=False, name=f"acme_{name}")(x)
    return layers.ReLU()(layers.BatchNormalization()(x))


def model():
    image = keras.Input((32, 32, 3), name="acme_scan")
    a = block(block(image, 8, "a1"), 8, "a2")
    b = block(block(layers.MaxPooling2D()(a), 16, "b1"), 16, "b2")
    c = AcmeGate()(block(layers.MaxPooling2D()(b), 32, "c"))
    x = layers.Concatenate()([layers.Conv2DTranspose(16, 2, strides=2)(c), b])
    x = layers.Dropout(0.1)(block(x, 16, "d"))
    x = layers.UpSampling2D(2, interpolation="bilinear", name="acme_up")(x)
    x = block(layers.Concatenate()([x, a]), 8, "e")
    return keras.Model(image, layers.Conv2D(2, 1, dtype="float32", name="acme_mask")(x))
