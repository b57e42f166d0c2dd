"""A step that takes three times as long in fp16 on TensorFlow 2.11, and nowhere else."""

import time

import tensorflow as tf


def make_step(precision):
    is_slow = precision == "fp16" and tf.__version__.startswith("2.11.")
    return lambda: time.sleep(0.03 if is_slow else 0.01)
