"""The peak of a GPU's allocator since warm-up, for frameworks that cannot reset theirs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

_USABLE_SHARE = 0.8  # of the allocator's limit; its gaps take the rest


class AllocatorState(NamedTuple):
    """An allocator's figures, in bytes."""

    current: int
    peak: int
    limit: int


class Ballast:
    """Ballast fills the allocator up to its old peak, so that all later use sets a new one.

    Less the ballast, that is the peak that a reset would have given.
    """

    def __init__(self, read: Callable[[], AllocatorState], allocate: Callable[[int], Any]) -> None:
        """`allocate` gives a tensor of so many bytes on the GPU."""
        self._read = read
        self._allocate = allocate
        self._tensor: Any = None
        self.size = 0

    def take_on(self) -> None:
        """If a step might no longer fit beside it, none is taken, and the old peak stands."""
        before = self._read()
        gap = before.peak - before.current
        if gap and before.peak + gap <= before.limit * _USABLE_SHARE:
            self._tensor = self._allocate(gap)
            self.size = self._read().current - before.current
