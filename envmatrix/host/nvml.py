"""Asking NVML, in which any question may go unanswered."""

from __future__ import annotations

import ctypes
from typing import Any

from envmatrix.errors import Unavailable

Handle = Any
"""NVML's pointer to a GPU or a MIG instance."""


class Nvml:
    """This is one session with the library. Get it from `connect`, and close it."""

    def __init__(self, bindings: Any) -> None:
        self._bindings = bindings

    def ask(self, function: str, *arguments: object) -> Any:
        """The answer of the function with this name after "nvml", or None.

        MIG, WSL2 and old drivers each lack some functions. On WSL2, driver 555 also gives names
        that are not text.
        """
        try:
            return getattr(self._bindings, f"nvml{function}")(*arguments)
        except (self._bindings.NVMLError, UnicodeDecodeError):
            return None

    def card_of(self, handle: Handle) -> Handle:
        """The whole GPU. A MIG instance tells its memory and processes, and little else."""
        if not self.ask("DeviceIsMigDeviceHandle", handle):
            return handle
        return self.ask("DeviceGetDeviceHandleFromMigDeviceHandle", handle) or handle

    def is_partitioned(self, handle: Handle) -> bool:
        modes = self.ask("DeviceGetMigMode", handle)  # the current one, and the pending one
        return bool(modes and modes[0])

    def close(self) -> None:
        self.ask("Shutdown")


def connect() -> Nvml | None:
    """None if the host has no NVML that works. Raises Unavailable for a half-upgraded driver."""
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
    return Nvml(pynvml)
