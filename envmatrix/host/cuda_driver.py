"""What the CUDA driver's own library says. It alone knows how CUDA numbers the GPUs."""

from __future__ import annotations

import ctypes
import uuid
from dataclasses import dataclass

_LIBRARY = "libcuda.so.1"
# The numbers of two of CUDA's device attributes.
_CAPABILITY_MAJOR = 75
_CAPABILITY_MINOR = 76


@dataclass(frozen=True, kw_only=True)
class CudaDevice:
    """This is a GPU, or a MIG instance, as a CUDA program sees it."""

    name: str
    uuid: str | None  # without NVML's prefix
    capability: str
    total_memory: int


def version() -> str | None:
    """The newest CUDA that the library supports. cuda-compat's is newer than the host's driver."""
    number = ctypes.c_int()
    try:
        failed = ctypes.CDLL(_LIBRARY).cuDriverGetVersion(ctypes.byref(number))
    except (OSError, AttributeError):
        return None
    if failed or not number.value:
        return None
    return f"{number.value // 1000}.{number.value % 1000 // 10}"


def devices() -> list[CudaDevice]:
    """Those that CUDA_VISIBLE_DEVICES allows, in CUDA's order. This makes no context on them."""
    count = ctypes.c_int()
    try:
        driver = ctypes.CDLL(_LIBRARY)
        if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
            return []
        found = [_device(driver, ordinal) for ordinal in range(count.value)]
    except (OSError, AttributeError):
        return []
    return [device for device in found if device]


def _device(driver: ctypes.CDLL, ordinal: int) -> CudaDevice | None:
    device = ctypes.c_int()
    major = ctypes.c_int()
    minor = ctypes.c_int()
    name = ctypes.create_string_buffer(256)
    memory = ctypes.c_size_t()
    failed = (
        driver.cuDeviceGet(ctypes.byref(device), ordinal)
        or driver.cuDeviceGetName(name, len(name), device)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
        or driver.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
    )
    if failed:
        return None
    return CudaDevice(
        name=name.value.decode(errors="replace"),
        uuid=_uuid(driver, device),
        capability=f"{major.value}.{minor.value}",
        total_memory=memory.value,
    )


def _uuid(driver: ctypes.CDLL, device: ctypes.c_int) -> str | None:
    """Only the second version of the call, from CUDA 11.4, tells a MIG instance from its GPU."""
    call = getattr(driver, "cuDeviceGetUuid_v2", None) or getattr(driver, "cuDeviceGetUuid", None)
    found = ctypes.create_string_buffer(16)
    if not call or call(found, device):
        return None
    return str(uuid.UUID(bytes=found.raw))
