"""A program that CUDA_LAUNCH_BLOCKING=1 slows on any GPU. It needs only the driver.

Each step launches small kernels into several streams, where they overlap unless launches block.
"""

from __future__ import annotations

import ctypes
import time
from typing import Callable

_STREAMS = 8
_LAUNCHES = 64
_NON_BLOCKING = 1
_STEPS_IN_A_SAMPLE = 10
# One thread waits for 50,000 cycles, which is about 30 microseconds.
_KERNEL = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry spin()
{
    .reg .u64 start, elapsed;
    .reg .pred is_early;
    mov.u64 start, %clock64;
again:
    mov.u64 elapsed, %clock64;
    sub.u64 elapsed, elapsed, start;
    setp.lt.u64 is_early, elapsed, 50000;
    @is_early bra again;
    ret;
}
"""

_DRIVER = ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: object) -> None:
    status = getattr(_DRIVER, function)(*arguments)
    if status:
        name = ctypes.c_char_p()
        _DRIVER.cuGetErrorName(status, ctypes.byref(name))
        raise RuntimeError(f"{function} gave {status}, {(name.value or b'').decode()}")


def _made_by(function: str, *arguments: object) -> ctypes.c_void_p:
    made = ctypes.c_void_p()
    _call(function, ctypes.byref(made), *arguments)
    return made


def make_step() -> Callable[[], None]:
    device = ctypes.c_int()
    _call("cuInit", 0)
    _call("cuDeviceGet", ctypes.byref(device), 0)
    context = _made_by("cuDevicePrimaryCtxRetain", device)
    _call("cuCtxSetCurrent", context)
    kernel = _made_by("cuModuleGetFunction", _made_by("cuModuleLoadData", _KERNEL), b"spin")
    streams = [_made_by("cuStreamCreate", _NON_BLOCKING) for _ in range(_STREAMS)]
    grid = block = (1, 1, 1)

    def step() -> None:
        for number in range(_LAUNCHES):
            stream = streams[number % _STREAMS]
            _call("cuLaunchKernel", kernel, *grid, *block, 0, stream, None, None)
        _call("cuCtxSynchronize")

    return step


def main() -> None:
    step = make_step()
    while True:  # envmatrix stops it
        started = time.perf_counter()
        for _ in range(_STEPS_IN_A_SAMPLE):
            step()
        seconds = (time.perf_counter() - started) / _STEPS_IN_A_SAMPLE
        print(f"{seconds * 1000:.4f} ms/step")


if __name__ == "__main__":
    main()
