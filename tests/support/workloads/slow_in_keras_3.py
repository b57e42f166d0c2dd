"""A step that takes three times as long in fp16 wherever `tf.keras` is Keras 3."""

import time

import tensorflow as tf


def make_step(precision):
    is_slow = precision == "fp16" and hasattr(tf.keras, "ops")
    return lambda: time.sleep(0.03 if is_slow else 0.01)
