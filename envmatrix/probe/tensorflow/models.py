"""Real models as workloads, with random weights and data, so that nothing is downloaded.

On a CPU they keep their layers, and get images so small that an emulated fp16 step takes seconds.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ..training import Unsupported
from .benchmark import self_attention

ModelParts = Any  # a model, its batch, and a function from its outputs to the loss

_APPLICATIONS = {
    "efficientnet-b0": "EfficientNetB0",
    "efficientnetv2-b0": "EfficientNetV2B0",
    "densenet-121": "DenseNet121",
    "resnet-50": "ResNet50",
}
_ANCHORS = 9
_OBJECTS = 24
_STRIDE = 16


def _random(*shape: int) -> Any:
    return tf.identity(np.random.RandomState(0).rand(*shape).astype("float32"))


def _classes(count: int, *shape: int) -> Callable[[Any], Any]:
    """Cross-entropy against fixed random labels."""
    labels = tf.identity(np.random.RandomState(1).randint(count, size=shape))
    entropy = tf.nn.sparse_softmax_cross_entropy_with_logits
    return lambda logits: tf.reduce_mean(entropy(labels, tf.cast(logits, "float32")))


def _application(name: str) -> Callable[..., ModelParts]:
    def build(*, is_large: bool, batch_size: int | None) -> ModelParts:
        make = getattr(tf.keras.applications, _APPLICATIONS[name], None)
        if not make:
            raise Unsupported(f"this release of Keras has no {_APPLICATIONS[name]}")
        side, usual = (224, 32) if is_large else (32, 2)
        batch = batch_size or usual
        body = make(include_top=False, weights=None, input_shape=(side, side, 3), pooling="avg")
        model = tf.keras.Model(body.input, tf.keras.layers.Dense(1000)(body.output))
        return model, _random(batch, side, side, 3), _classes(1000, batch)

    return build


def _resnet_110(*, is_large: bool, batch_size: int | None) -> ModelParts:
    """He et al.'s network for CIFAR: three stages of 18 blocks, each too narrow to fill a GPU."""
    layers = tf.keras.layers
    side, usual = (32, 128) if is_large else (8, 2)
    batch = batch_size or usual

    def convolved(features: Any, width: int, size: int = 3, stride: int = 1) -> Any:
        convolution = layers.Conv2D(width, size, stride, "same", use_bias=False)
        return layers.BatchNormalization()(convolution(features))

    images = tf.keras.Input((side, side, 3))
    features = layers.ReLU()(convolved(images, 16))
    for width in (16, 32, 64):
        for block in range(18):
            stride = 2 if width > 16 and not block else 1
            inner = convolved(layers.ReLU()(convolved(features, width, 3, stride)), width)
            shortcut = convolved(features, width, 1, 2) if stride > 1 else features
            features = layers.ReLU()(layers.Add()([shortcut, inner]))
    logits = layers.Dense(10)(layers.GlobalAveragePooling2D()(features))
    return tf.keras.Model(images, logits), _random(batch, side, side, 3), _classes(10, batch)


def _transformer(*, is_large: bool, batch_size: int | None) -> ModelParts:
    """An encoder of six blocks that predicts a token at each place."""
    layers = tf.keras.layers
    usual, length, width, words = (32, 256, 512, 8192) if is_large else (2, 16, 64, 256)
    batch = batch_size or usual
    tokens = tf.keras.Input((length,), dtype="int32")
    features = layers.Embedding(words, width)(tokens)
    for _ in range(6):
        attended = self_attention(width)(layers.LayerNormalization()(features))
        features = layers.Add()([features, attended])
        wide = layers.Dense(4 * width, activation="relu")(layers.LayerNormalization()(features))
        features = layers.Add()([features, layers.Dense(width)(wide)])
    model = tf.keras.Model(tokens, layers.Dense(words)(layers.LayerNormalization()(features)))
    text = np.random.RandomState(0).randint(words, size=(batch, length)).astype("int32")
    return model, tf.identity(text), _classes(words, batch, length)


def _detector(*, is_large: bool, batch_size: int | None) -> ModelParts:
    """VGG-16, a proposal head, and a second stage on the regions that it scores highest."""
    layers = tf.keras.layers
    side, regions, pooled, hidden = (512, 128, 7, 4096) if is_large else (32, 4, 2, 256)
    batch = batch_size or (2 if is_large else 1)
    cells = side // _STRIDE
    images = tf.keras.Input((side, side, 3))
    features = images
    for stage, (width, depth) in enumerate([(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)]):
        if stage:
            features = layers.MaxPooling2D()(features)
        for _ in range(depth):
            features = layers.Conv2D(width, 3, padding="same", activation="relu")(features)
    shared = layers.Conv2D(512, 3, padding="same", activation="relu")(features)
    scores = layers.Conv2D(_ANCHORS, 1)(shared)
    shifts = layers.Conv2D(4 * _ANCHORS, 1)(shared)
    crops = _region_pooling(cells, regions, pooled)([features, scores, shifts])
    for _ in range(2):
        crops = layers.Dense(hidden, activation="relu")(crops)
    heads = [scores, shifts, layers.Dense(_OBJECTS)(crops), layers.Dense(4 * _OBJECTS)(crops)]
    is_object = tf.round(_random(batch, cells, cells, _ANCHORS))
    classified = _classes(_OBJECTS, batch, regions)

    def loss(outputs: Any) -> Any:
        scores, shifts, kinds, boxes = (tf.cast(output, "float32") for output in outputs)
        proposing = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(is_object, scores))
        placing = tf.reduce_mean(tf.abs(shifts - 0.1)) + tf.reduce_mean(tf.abs(boxes - 0.1))
        return proposing + placing + classified(kinds)

    return tf.keras.Model(images, heads), _random(batch, side, side, 3), loss


def _region_pooling(cells: int, regions: int, pooled: int) -> Any:
    centres = (np.indices((cells, cells)).reshape(2, -1, 1).transpose(1, 2, 0) + 0.5) / cells
    halves = np.array([(h, w) for h in (0.1, 0.2, 0.4) for w in (0.1, 0.2, 0.4)])
    anchors = np.concatenate([centres - halves, centres + halves], -1).reshape(-1, 4)

    class RegionPooling(tf.keras.layers.Layer):  # type: ignore[misc]
        def call(self, inputs: Any) -> Any:
            # Boxes need more digits than fp16 has, and the crop has no kernel for bf16.
            features, scores, shifts = (tf.cast(tensor, "float32") for tensor in inputs)
            best = tf.math.top_k(tf.reshape(scores, (-1, len(anchors))), regions).indices
            boxes = anchors.astype("float32") + 0.1 * tf.reshape(shifts, (-1, len(anchors), 4))
            boxes = tf.stop_gradient(tf.reshape(tf.gather(boxes, best, batch_dims=1), (-1, 4)))
            owners = tf.range(tf.shape(boxes)[0]) // regions
            crops = tf.image.crop_and_resize(features, boxes, owners, (2 * pooled, 2 * pooled))
            crops = tf.cast(tf.nn.max_pool2d(crops, 2, 2, "VALID"), inputs[0].dtype)
            return tf.reshape(crops, (-1, regions, pooled * pooled * features.shape[-1]))

    return RegionPooling()


# The builder of each name in `MODELS` of model/choices.py.
MODELS: dict[str, Callable[..., ModelParts]] = {
    **{name: _application(name) for name in _APPLICATIONS},
    "resnet-110": _resnet_110,
    "transformer": _transformer,
    "faster-rcnn": _detector,
}
