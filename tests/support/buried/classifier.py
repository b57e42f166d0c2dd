"""A small MobileNet-like classifier of 30-odd layers."""

from tensorflow import keras
from tensorflow.keras import layers


def model():
    image = keras.Input((32, 32, 8))
    x = image
    for width in (32, 32, 32, 32, 48, 48, 48, 48):
        x = layers.ReLU()(layers.BatchNormalization()(layers.Dense(width, use_bias=False)(x)))
    x = layers.Dropout(0.2)(layers.GlobalAveragePooling2D()(x))
    return keras.Model(image, layers.Dense(10, dtype="float32")(x))
