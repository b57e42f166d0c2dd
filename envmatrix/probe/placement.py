"""Where the ops of one step ran, as an adapter notes it."""

from __future__ import annotations

from collections import Counter
from typing import Any

from .training import Unsupported

# An op on the CPU is costly from this many elements on. Shapes, counters and losses have fewer.
COSTLY_ELEMENTS = 1024


class PlacedOps:
    """An adapter notes here each op of a step that computes something."""

    def __init__(self) -> None:
        self.is_compiled = False  # a compiler has the model's ops, so that they are not all seen
        self._on_gpu: Counter[str] = Counter()
        self._on_host: set[str] = set()

    def note_on_gpu(self, op: str) -> None:
        self._on_gpu[op] += 1

    def note_on_host(self, op: str, elements: int) -> None:
        """`elements` is the size of the largest tensor that the op takes or gives."""
        if elements >= COSTLY_ELEMENTS:
            self._on_host.add(op)

    def reply(self) -> dict[str, Any]:
        # Waiting for the device may itself take one op.
        if not (self.is_compiled or self._on_host or sum(self._on_gpu.values()) > 1):
            raise Unsupported("the step's ops could not be seen")
        return {
            "host_ops": sorted(self._on_host),
            "gpu_ops": dict(self._on_gpu),
            "is_compiled": self.is_compiled,
        }
