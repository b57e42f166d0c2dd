"""What a worker sets for the whole of its TensorFlow."""

from __future__ import annotations

import tensorflow as tf


def never_compile() -> None:
    """Act as if the workload passed `jit_compile=False` everywhere, to try that as a remedy."""
    function = tf.function
    tf.function = lambda *given, jit_compile=None, **named: function(*given, **named)
