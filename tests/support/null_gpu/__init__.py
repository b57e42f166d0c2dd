"""The null GPU: NVIDIA's libraries for a card that accepts every kernel, and computes nothing.

Real frameworks train on it. They place ops, choose kernels, autotune and account for memory as
they would on a card. A loss means nothing there, and a time is only what the test has set.

For a trial by hand, this prints the variables to export:

    PYTHONPATH=tests python -m support.null_gpu FOLDER [--preload] VIRTUALENV...

These variables describe the card. NVML's stand-in reads the first four too.

    STANDIN_NAME, STANDIN_CAPABILITY   "Stand-in A100" and 80
    STANDIN_COUNT                      the number of cards, of which CUDA_VISIBLE_DEVICES chooses
    STANDIN_GIB                        the memory at which a process runs out: 40
    STANDIN_FASTEST                    the card that CUDA numbers 0, unless CUDA_DEVICE_ORDER is set
    STANDIN_CUDA                       the newest CUDA that the driver's library supports: 13020
    STANDIN_COSTS                      microseconds by part of a kernel's name, and by cuDNN:
                                       "wgrad@8907=900:cudnn=50:*=5". The first fit counts, else 1
    STANDIN_CLOCK=made-up              nothing sleeps, and `time.perf_counter` counts those costs
                                       alone. A profile shows a thousandth of them
    STANDIN_CUDNN                      cuDNN's version, if not that of the library that was loaded
    STANDIN_SCRATCH_MIB                the workspace of a convolution that only autotuning tries
    STANDIN_NO_TENSOR_CORES=1          cuBLAS and cuDNN keep off the tensor cores
    STANDIN_ILLEGAL_ADDRESS            a kernel with this in its name kills the context
    STANDIN_NO_IMAGE                   a kernel with this in its name, or any for "*", has no image
    STANDIN_CUPTI=0                    the profiler is refused
    STANDIN_LOG                        a file that gets each launch and allocation: see `read_log`
"""

from support.null_gpu.building import NullGpu
from support.null_gpu.log import read_log

__all__ = ["NullGpu", "read_log"]
