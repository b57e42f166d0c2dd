"""What a worker sets for the whole of its TensorFlow."""

from __future__ import annotations

import tensorflow as tf


def limit_memory(limit: int) -> None:
    """Cap the GPU at so many bytes. With a cap, asking for memory growth would be an error."""
    config = tf.config.experimental
    for gpu in config.list_physical_devices("GPU")[:1]:
        cap = config.VirtualDeviceConfiguration(memory_limit=limit >> 20)
        config.set_virtual_device_configuration(gpu, [cap])
        config.set_memory_growth = lambda device, enable: None


def never_compile() -> None:
    """Act as if the workload passed `jit_compile=False` everywhere, to try that as a remedy."""
    function = tf.function
    tf.function = lambda *given, jit_compile=None, **named: function(*given, **named)
