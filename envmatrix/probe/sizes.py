"""The sizes of the standard and the extended workloads, which are the same in every framework.

GPU sizes are multiples of 8 and fill the tensor cores, in about 3 GB for all twelve cases.
CPU sizes keep fp32 above half a millisecond, and fp16, which may be emulated, under 100.
"""

from __future__ import annotations

from typing import NamedTuple

from .training import Unsupported

HEADS = 8
OUTPUTS = 8
# The first normalization needs no gradient for its input, so it must be one of several.
NORMS = 4
# Slow enough that the gradients never shrink to denormals, which change a CPU's timing.
LEARNING_RATE = 1e-5

# The shape of one batch, with the features last.
_SHAPES: dict[str, dict[str, tuple[int, ...]]] = {
    "dense": {"cpu": (32, 256), "gpu": (8192, 2048)},
    "conv": {"cpu": (4, 16, 16, 16), "gpu": (64, 56, 56, 128)},
    "depthwise": {"cpu": (4, 16, 16, 32), "gpu": (64, 56, 56, 128)},
    "upsample": {"cpu": (8, 16, 16, 16), "gpu": (32, 64, 64, 64)},
    # Normalization is bound by memory, so its batch is larger than a core's cache.
    "norm": {"cpu": (16, 32, 32, 32), "gpu": (64, 56, 56, 128)},
    "attention": {"cpu": (2, 48, 64), "gpu": (32, 512, 512)},
}


EXPANSION = 4  # of the features inside a mobile block


class ExtendedSize(NamedTuple):
    """This is how large an extended workload is, on one device."""

    shape: tuple[int, ...]  # of a batch
    width: int  # the number of features that its layers give
    words: int = 0  # the rows of an embedding


# On a GPU, all the cases that share a worker fit in 4 GB.
EXTENDED = {
    "mobile": {
        "cpu": ExtendedSize((4, 16, 16, 8), 8),
        "gpu": ExtendedSize((64, 56, 56, 32), 32),
    },
    # cuDNN's slow algorithm was chosen at exactly this size, and not at 128 pixels or batch 256.
    "stem": {
        "cpu": ExtendedSize((4, 32, 32, 3), 32),
        "gpu": ExtendedSize((512, 112, 112, 3), 64),
    },
    # The table is far larger than the rows that a batch looks up, so a dense update would show.
    "embedding": {
        "cpu": ExtendedSize((32, 32), 64, words=32768),
        "gpu": ExtendedSize((512, 64), 256, words=262144),
    },
    "lstm": {
        "cpu": ExtendedSize((8, 12, 64), 64),
        "gpu": ExtendedSize((256, 64, 512), 512),
    },
    "fit": {
        "cpu": ExtendedSize((4, 16, 16, 3), 16),
        "gpu": ExtendedSize((64, 96, 96, 3), 64),
    },
}


class Size(NamedTuple):
    """This is how large a workload of the standard benchmark is, on one device."""

    shape: tuple[int, ...]  # of a batch
    width: int  # the number of features
    depth: int  # the number of layers


def size(name: str, device: str, batch_size: int | None) -> Size:
    if name not in _SHAPES:
        raise Unsupported(f"{name} is a Keras model, so it needs a TensorFlow stack")
    usual, *rest = _SHAPES[name][device]
    shape = (batch_size or usual, *rest)
    return Size(shape, width=shape[-1], depth=4 if device == "gpu" else 2)


def extended_size(name: str, device: str, batch_size: int | None) -> ExtendedSize:
    usual = EXTENDED[name][device]
    return usual._replace(shape=(batch_size or usual.shape[0], *usual.shape[1:]))
