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
    r"conda::(lib)?(cu(da|blas|fft|sparse|solver)|nccl|nv).*": "a CUDA library",
    r"conda::(.*(blas|mkl|openmp|onednn|dnnl|gomp).*|lib(torch|tensorflow).*)": "CPU kernels",
    r"transformers|diffusers|timm|torchvision|flax|equinox|dm-haiku|keras-(hub|nlp|cv)": (
        "models and their defaults"
    ),
    r"accelerate|deepspeed|(pytorch-)?lightning|peft|trl|optax": "the training loop",
    r"flash-attn|xformers|bitsandbytes|liger-kernel|transformer-engine.*|jax-cuda.*": "kernels",
    r"python": "eager steps and input code",
    r"numpy|ml-dtypes|protobuf": "used at every step or trace",
    r"datasets|tokenizers|tensorflow-datasets|pillow|opencv-.*|pandas|pyarrow": "input code",
}


def changes(
    before: Mapping[str, str | None], after: Mapping[str, str | None]
) -> tuple[Change, ...]:
    differing = [name for name in before.keys() | after if before.get(name) != after.get(name)]
    differing.sort(key=lambda name: (_rank(name), name))
    reasons = [*_MATTERS.values(), None]
    return tuple(
        Change(name, before.get(name), after.get(name), matters=reasons[_rank(name)])
        for name in differing
    )


def _rank(component: str) -> int:
    for rank, pattern in enumerate(_MATTERS):
        if re.fullmatch(pattern, component):
            return rank
    return len(_MATTERS)
