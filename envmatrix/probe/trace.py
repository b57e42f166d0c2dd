"""The long look at a case: its time, its memory and its loss, for each block of steps."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

_BLOCKS = 30  # up to the number of steps that was asked for
_LATER_SHARE = 10  # past it, a block is a tenth of the steps before it


class Memory(NamedTuple):
    """This is how many bytes are in use, or how many more than before."""

    host: int
    gpu: int

    def plus(self, other: Memory) -> Memory:
        return Memory(self.host + other.host, self.gpu + other.gpu)

    def minus(self, other: Memory) -> Memory:
        return Memory(self.host - other.host, self.gpu - other.gpu)


class TraceRecorder:
    """A recorder sums steps into blocks, which end at the same steps in every worker.

    The first step is in no block: it belongs to the start-up.
    """

    def __init__(self, steps: int) -> None:
        """One block ends at `steps`. Blocks go on past it, for a case whose steps are short."""
        self.blocks: list[dict[str, Any]] = []
        self._steps = steps
        self._block_steps = max(steps // _BLOCKS, 1)
        self._growth = Memory(0, 0)
        self._start_block(after=1)

    def add(self, count: int, seconds: float, growth: Memory) -> None:
        self._count += count
        self._seconds += seconds
        self._growth = self._growth.plus(growth)

    def end_block(self, step: int, loss: float | None) -> None:
        """The block ends with this step. That is before `block_end` only if the steps ran out."""
        if self._count:
            block = {
                "end": step,
                "steps": self._count,
                "seconds": self._seconds,
                "host_growth": self._growth.host,
                "gpu_growth": self._growth.gpu,
                "loss": loss,
            }
            self.blocks.append(block)
        self._start_block(after=step)

    def _start_block(self, after: int) -> None:
        size = self._block_steps
        if after < self._steps:
            self.block_end = min(after + size - after % size, self._steps)
        else:
            self.block_end = after + max(size, after // _LATER_SHARE)
        self._count = 0
        self._seconds = 0.0
        self._growth = Memory(0, 0)


def host_memory() -> int:
    """The bytes that this process holds, without the pages of mapped files."""
    _, resident, shared, *_ = Path("/proc/self/statm").read_text().split()
    return (int(resident) - int(shared)) * os.sysconf("SC_PAGE_SIZE")
