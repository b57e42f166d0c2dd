"""Finding the GPU that a run will use."""

from __future__ import annotations

import os
from contextlib import closing, suppress
from pathlib import Path

from envmatrix.host import cuda_driver, nvml
from envmatrix.host.nvml import Handle, Nvml
from envmatrix.model.measurement import Gpu

_EXCLUSIVE_PROCESS = 3  # one of NVML's compute modes


def find_gpu() -> Gpu | None:
    """The GPU that a CUDA program would take first, or None if there is none."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0].strip()
    if not (visible.isdecimal() or visible.startswith(("GPU-", "MIG-"))):
        return None
    if session := nvml.connect():
        with closing(session):
            handle = _first_handle(session, visible)
            if handle and (gpu := _from_nvml(session, handle)):
                return gpu
    return _from_cuda_driver(visible)  # some containers get that without NVML


def all_gpus() -> str | None:
    """Every GPU that this process may use, for CUDA_VISIBLE_DEVICES. None if NVML cannot tell."""
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return visible
    session = nvml.connect()
    if not session:
        return None
    with closing(session):
        handles = _in_cuda_order(session) or _in_nvml_order(session)
        selectors = (session.ask("DeviceGetUUID", handle) for handle in handles)
        return ",".join(filter(None, selectors)) or None


def why_hidden() -> tuple[str, str] | None:
    """If `find_gpu` finds none on a host that has one: the cause, and the remedy."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and (session := nvml.connect()):
        with closing(session):
            if cards := _in_nvml_order(session):
                name = session.ask("DeviceGetName", cards[0]) or "GPU"
                return f"CUDA_VISIBLE_DEVICES={visible!r} hides the {name}.", "Unset it."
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


def _first_handle(session: Nvml, visible: str) -> Handle | None:
    """NVML's handle for the first entry of CUDA_VISIBLE_DEVICES.

    CUDA puts the fastest card first unless CUDA_DEVICE_ORDER is set, numbers MIG instances, and
    takes the start of a UUID. NVML does none of that. Starting CUDA is slow, so it is asked only
    where the two could differ.
    """
    if not visible.isdecimal():
        handle = session.ask("DeviceGetHandleByUUID", visible)
        if handle and not session.is_partitioned(handle):
            return handle
        return next(iter(_in_cuda_order(session)), handle)
    cards = _in_nvml_order(session)
    might_differ = len(cards) > 1 or any(map(session.is_partitioned, cards))
    if might_differ and (seen := _in_cuda_order(session)):
        return seen[0]
    return cards[int(visible)] if int(visible) < len(cards) else None


def _in_nvml_order(session: Nvml) -> list[Handle]:
    """All the cards that we have permission to use, whatever CUDA_VISIBLE_DEVICES says."""
    count = session.ask("DeviceGetCount") or 0
    handles = (session.ask("DeviceGetHandleByIndex", index) for index in range(count))
    return [handle for handle in handles if handle]


def _in_cuda_order(session: Nvml) -> list[Handle]:
    """The devices that CUDA shows. There are none unless NVML knows each."""
    handles = [
        session.ask("DeviceGetHandleByUUID", f"GPU-{device.uuid}")
        or session.ask("DeviceGetHandleByUUID", f"MIG-{device.uuid}")
        for device in cuda_driver.devices()
    ]
    return handles if all(handles) else []


def _from_nvml(session: Nvml, handle: Handle) -> Gpu | None:
    card = session.card_of(handle)
    selector = session.ask("DeviceGetUUID", handle)  # unlike a number, it is the same everywhere
    capability = session.ask("DeviceGetCudaComputeCapability", card)
    memory = session.ask("DeviceGetMemoryInfo", handle)
    if not (selector and capability and memory):
        return None
    return Gpu(
        name=session.ask("DeviceGetName", handle) or _name_from_cuda_driver(),
        selector=selector,
        capability="{}.{}".format(*capability),
        free_memory=memory.free,
        driver=session.ask("SystemGetDriverVersion"),
        exclusive=session.ask("DeviceGetComputeMode", card) == _EXCLUSIVE_PROCESS,
        total_memory=memory.total,
        cuda=cuda_driver.version(),
    )


def _name_from_cuda_driver() -> str:
    return next((device.name for device in cuda_driver.devices()), "NVIDIA GPU")


def _from_cuda_driver(visible: str) -> Gpu | None:
    device = next(iter(cuda_driver.devices()), None)
    if not device:
        return None
    return Gpu(
        name=device.name,
        selector=visible,
        capability=device.capability,
        free_memory=device.total_memory,
        total_memory=device.total_memory,
        cuda=cuda_driver.version(),
    )
