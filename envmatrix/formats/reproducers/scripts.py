"""The text of `repro.py`, for any framework."""

from __future__ import annotations

from envmatrix.formats.reproducers import layout, tensorflow, torch
from envmatrix.formats.reproducers.layout import Preamble
from envmatrix.model.recording import Fragment


def of_fragment(fragment: Fragment, preamble: Preamble) -> str | None:
    """None if it would be too long to read at a glance."""
    write = tensorflow.script if preamble.framework == "tensorflow" else torch.script
    text = write(fragment, preamble)
    return text if text.count("\n") <= layout.MOST_LINES else None


def steps_per_call(fragment: Fragment) -> int:
    """How many training steps one call of the script's `step` takes."""
    return tensorflow.FIT_BATCHES if fragment.mode == "fit" else 1


def of_import(framework: str) -> str:
    """A worker loads Keras too, which TensorFlow leaves until it is first used."""
    lines = ["import time", "", "started = time.perf_counter()"]
    lines += [tensorflow.IMPORT, "tf.keras.layers"] if framework == "tensorflow" else [torch.IMPORT]
    lines.append('print(f"{(time.perf_counter() - started) * 1000:.0f} ms to import")')
    return "".join(f"{line}\n" for line in lines)
