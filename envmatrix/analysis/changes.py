"""What differs between two stacks, with what matters for speed first."""

from __future__ import annotations

import re
from collections.abc import Mapping

from envmatrix.model.pin import Change

# The first pattern that matches a component gives its place and its reason.
_MATTERS = {
    r"tensorflow|torch|jax(lib)?|triton": "kernels and defaults",
    r"cudnn": "convolution, RNN and attention kernels",
    r"cuda": "matrix kernels and the compiler",
    r"(tf-)?keras(-nightly)?": "layers and mixed precision",
    r"driver": "compiles and launches kernels",
    r"(TF|XLA|CUDA|CUDNN|NVIDIA|OMP|KERAS|MKL|KMP)_\w+": "a switch of the framework",
    r"nvidia-.*|tensorrt.*": "a CUDA library",
    r"python": "eager steps and input code",
    r"numpy|ml-dtypes|protobuf": "used at every step or trace",
}


def changes(
    before: Mapping[str, str | None], after: Mapping[str, str | None]
) -> tuple[Change, ...]:
    def place(name: str) -> int:
        found = (n for n, pattern in enumerate(_MATTERS) if re.fullmatch(pattern, name))
        return next(found, len(_MATTERS))

    reasons = [*_MATTERS.values(), None]
    differing = (name for name in before.keys() | after if before.get(name) != after.get(name))
    return tuple(
        Change(name, before.get(name), after.get(name), reasons[rank])
        for rank, name in sorted((place(name), name) for name in differing)
    )
