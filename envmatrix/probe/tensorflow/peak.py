"""The peak of TensorFlow's allocator on the GPU. It can be read from 2.5, and reset from 2.6."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tensorflow.python.client import device_lib

from ..gpu_peak import AllocatorState, Ballast
from ..training import Unsupported

_GPU = "GPU:0"


class GpuPeak:
    """This is the most that tensors have taken of the GPU since the last reset."""

    def __init__(self) -> None:
        self._ballast = Ballast(_allocator, _bytes_on_gpu)

    def read(self) -> int:
        if not hasattr(tf.config.experimental, "get_memory_info"):
            raise Unsupported("a GPU's peak memory can be read from TensorFlow 2.5 on")
        return int(tf.config.experimental.get_memory_info(_GPU)["peak"]) - self._ballast.size

    def reset(self) -> None:
        if hasattr(tf.config.experimental, "reset_memory_stats"):
            tf.config.experimental.reset_memory_stats(_GPU)
        else:
            self._ballast.take_on()


def _allocator() -> AllocatorState:
    figures = tf.config.experimental.get_memory_info(_GPU)
    (gpu,) = (found for found in device_lib.list_local_devices() if found.name.endswith(f":{_GPU}"))
    return AllocatorState(current=figures["current"], peak=figures["peak"], limit=gpu.memory_limit)


def _bytes_on_gpu(size: int) -> Any:
    with tf.device(_GPU):
        return tf.raw_ops.Empty(shape=[size // 1024 + 1, 256], dtype=tf.float32)
