"""Finding the GPU that a run will use."""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress
from pathlib import Path

from envmatrix.errors import Unavailable
from envmatrix.model.measurement import Gpu

# The numbers of two of CUDA's device attributes.
_CAPABILITY_MAJOR = 75
_CAPABILITY_MINOR = 76


def find_gpu() -> Gpu | None:
    """The first GPU that CUDA_VISIBLE_DEVICES allows, or None if there is none."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0].strip()
    if not (visible.isdecimal() or visible.startswith(("GPU-", "MIG-"))):
        return None
    # Some containers get the CUDA driver without NVML.
    return _from_nvml(visible) or _from_cuda_driver(visible)


def all_gpus() -> str | None:
    """Every GPU that this process may use, for CUDA_VISIBLE_DEVICES. None if NVML cannot tell."""
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return visible
    selectors: list[str] = []
    while gpu := _from_nvml(str(len(selectors))):
        selectors.append(gpu.selector)
    return ",".join(selectors) or None


def why_hidden() -> tuple[str, str] | None:
    """If `find_gpu` finds none on a host that has one: the cause, and the remedy."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpu = None if visible is None else _from_nvml("0")
    if gpu:
        return f"CUDA_VISIBLE_DEVICES={visible!r} hides the {gpu.name}.", "Unset it."
    for device in Path("/sys/bus/pci/devices").glob("*"):
        with suppress(OSError):
            is_nvidia = (device / "vendor").read_text().strip() == "0x10de"
            is_graphics_card = (device / "class").read_text().startswith("0x03")
            if is_nvidia and is_graphics_card:
                return (
                    "The host has an NVIDIA card, but no driver for it answers here.",
                    "Check nvidia-smi. A container needs --gpus or --nv, and a job --gres=gpu:1.",
                )
    return None


def _from_nvml(visible: str) -> Gpu | None:
    try:
        ctypes.CDLL("libnvidia-ml.so.1")  # saves importing pynvml on a host with no driver
    except OSError:
        return None
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError_LibRmVersionMismatch:
        raise Unavailable(
            "this host has a GPU, but its NVIDIA libraries do not match the loaded driver",
            "reboot after a driver upgrade, or pass --device cpu",
        ) from None
    except pynvml.NVMLError:
        return None
    try:
        if visible.isdecimal():
            handle = pynvml.nvmlDeviceGetHandleByIndex(int(visible))
        else:
            handle = pynvml.nvmlDeviceGetHandleByUUID(visible)
        exclusive = False
        with suppress(pynvml.NVMLError):
            mode = pynvml.nvmlDeviceGetComputeMode(handle)
            exclusive = mode == pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS
        return Gpu(
            name=pynvml.nvmlDeviceGetName(handle),
            # NVML and CUDA number devices differently, so workers are given the UUID.
            selector=pynvml.nvmlDeviceGetUUID(handle),
            capability="{}.{}".format(*pynvml.nvmlDeviceGetCudaComputeCapability(handle)),
            free_memory=pynvml.nvmlDeviceGetMemoryInfo(handle).free,
            driver=pynvml.nvmlSystemGetDriverVersion(),
            exclusive=exclusive,
        )
    except pynvml.NVMLError:
        return None
    finally:
        with suppress(pynvml.NVMLError):
            pynvml.nvmlShutdown()


def _from_cuda_driver(visible: str) -> Gpu | None:
    device = ctypes.c_int()
    major = ctypes.c_int()
    minor = ctypes.c_int()
    name = ctypes.create_string_buffer(256)
    memory = ctypes.c_size_t()
    try:
        driver = ctypes.CDLL("libcuda.so.1")
        failed = (
            driver.cuInit(0)
            or driver.cuDeviceGet(ctypes.byref(device), 0)
            or driver.cuDeviceGetName(name, len(name), device)
            or driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
            or driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
            or driver.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
        )
    except (OSError, AttributeError):
        return None
    if failed:
        return None
    return Gpu(
        name=name.value.decode(),
        selector=visible,
        capability=f"{major.value}.{minor.value}",
        free_memory=memory.value,
    )
