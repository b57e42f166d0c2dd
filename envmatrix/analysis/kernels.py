"""What the names of ops and kernels tell of the library that does their work."""

from __future__ import annotations

import re
from typing import Literal

# One op has several names, by device, dtype and release: _FusedMatMul, _MklMatMul, BatchMatMulV2.
_VARIANT = re.compile(r"^_(Mkl)?(Native)?(Eager)?(Fused(?!Batch))?|(V\d|Ex)$")

# The op types of TensorFlow and PyTorch that always call cuDNN on a GPU, by their work.
# Depthwise convolutions and pooling choose by their shapes, so only their kernels tell.
_CUDNN_OPS = {
    "batch norm": r"FusedBatchNorm.*|cudnn_batch_norm.*",
    "convolution": r"Conv([23]D.*)?|cudnn_convolution.*",
    "the RNN": r"CudnnRNN(Backprop)?|cudnn_rnn.*",
    "attention": r"scaled_dot_product_cudnn_attention.*",
    "the CTC loss": r"cudnn_ctc_loss",
}
# Many of cuDNN's kernels do not have its name.
_CUDNN_KERNEL = re.compile(
    r"cudnn|(\b|[_\d])(fprop|dgrad|wgrad)|implicit_(convolve|gemm)|winograd|convolve_common_engine"
    r"|bn_(fw|bw)_|conv2d_(grouped_direct|c1_k1)|(RNN|LSTM|GRU)_(blockPersist|elementWise)"
)
# Mangled or not. TensorFlow's generated kernels are called like `AddV2_GPU_DT_HALF_DT_HALF_kernel`.
_OWN_KERNEL = re.compile(r"tensorflow|Eigen|_GPU_DT_|at::native|2at6native|^triton")

Library = Literal["cudnn", "framework", "unknown"]


def plain_type(op: str) -> str:
    """An op's type without what tells its variants apart."""
    return _VARIANT.sub("", op)


def cudnn_work(op: str) -> str | None:
    """What an op does, if its type alone shows that cuDNN does it."""
    fitting = (work for work, types in _CUDNN_OPS.items() if re.fullmatch(types, plain_type(op)))
    return next(fitting, None)


def library_of(kernel: str) -> Library:
    """A bare matrix product is `unknown`, since cuDNN runs some convolutions as one."""
    if _OWN_KERNEL.search(kernel):
        return "framework"
    return "cudnn" if _CUDNN_KERNEL.search(kernel) else "unknown"


def is_copy(kernel: str) -> bool:
    return kernel.lower().startswith(("memcpy", "memset"))
