"""Whether this process can still use its GPU."""

from __future__ import annotations

import ctypes
import os


def is_dead() -> bool:
    """After an illegal address, a failed assertion and the like, CUDA refuses all further work.

    A framework may report that as anything, such as a failure of cuDNN, so the driver is asked.
    """
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:  # the process has never used a GPU
        return False
    count = ctypes.c_int()
    driver.cuDeviceGetCount(ctypes.byref(count))
    return any(_is_dead_on(driver, device) for device in range(count.value))


def _is_dead_on(driver: ctypes.CDLL, device: int) -> bool:
    """Every framework works in a device's primary context."""
    flags = ctypes.c_uint()
    is_active = ctypes.c_int()
    driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(is_active))
    if not is_active.value:
        return False
    before = ctypes.c_void_p()
    primary = ctypes.c_void_p()
    driver.cuCtxGetCurrent(ctypes.byref(before))
    error = (
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(primary), device)
        or driver.cuCtxSetCurrent(primary)
        or driver.cuCtxSynchronize()
    )
    driver.cuCtxSetCurrent(before)
    return bool(error)
