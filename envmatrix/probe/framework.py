"""What the worker needs of a framework. As it stands, it serves stacks that have none."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any


class Unsupported(Exception):
    pass


class Framework:
    def __init__(self, device: str, threads: int | None, memory: int | None) -> None:
        self.device = device

    def version(self) -> str | None:
        return None

    def gpus(self) -> list[str] | None:
        """The names of the GPUs that it registered, or None if there is no telling."""
        return None

    def seed(self) -> None:
        pass

    def use(self, precision: str) -> None:
        pass

    def built_in(self, name: str, precision: str) -> Callable[[], Any]:
        raise Unsupported("the standard benchmark needs a framework; pass --workload FILE")

    def trainer(self, module: ModuleType) -> Callable[[], Any]:
        """A training step for a workload that defines `model()`."""
        raise Unsupported("a stack with no framework needs a workload with make_step()")

    def wait(self, loss: Any) -> None:
        """Return once the device has finished all that it was given."""

    def number(self, loss: Any) -> float | None:
        return float(loss) if isinstance(loss, numbers.Real) else None

    def peak_memory(self) -> int:
        """Of the whole process. Not getrusage, whose peak is inherited from our parent."""
        status = Path("/proc/self/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def evidence(self, objects: list[Any], loss: Any) -> dict[str, Any]:
        """What a case really used, told from the objects that it made."""
        return {}
