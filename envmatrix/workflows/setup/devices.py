"""Whether a stack is built for the GPU or the CPU."""

from __future__ import annotations

from envmatrix.host.gpu import find_gpu
from envmatrix.model.choices import DeviceChoice
from envmatrix.model.lock import Device, Lock
from envmatrix.model.measurement import Gpu
from envmatrix.stacks import builds


def chosen(asked: DeviceChoice, preferred: Device | None = None) -> Device:
    """`auto` means the `preferred` device, or else the GPU if this host has one."""
    if asked != "auto":
        return asked
    return preferred or ("gpu" if find_gpu() else "cpu")


def for_lock(lock: Lock, asked: DeviceChoice, preferred: Device | None = None) -> Device:
    """As `chosen`, but a framework that was built without CUDA has no use for a GPU."""
    lacks_cuda = builds.lacks_cuda(lock.version) or (lock.has_conda_framework and not lock.gpu)
    return chosen(asked, "cpu" if lacks_cuda else preferred)


def local_gpu(device: Device) -> Gpu | None:
    """This host's GPU, if that is the device. A login node builds for a GPU that it lacks."""
    return find_gpu() if device == "gpu" else None
