"""A training step, and the batches that it is fed."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

SYNTHETIC_BATCH = 32

_REMEMBERED = 16  # batches of a generator


class Unsupported(Exception):
    """The stack or the workload cannot do what was asked. envmatrix knows this class by name."""


class Feed:
    """A feed gives a dataset's batches without end, and adds up how long they were waited for."""

    def __init__(self, dataset: Iterable[Any], convert: Callable[[Any], Any]) -> None:
        self.waited = 0.0
        self.is_held = False  # then the last batch comes again and again
        self._batches = _endless(dataset, convert)
        self.last = next(self._batches)

    def __next__(self) -> Any:
        if not self.is_held:
            started = time.perf_counter()
            self.last = next(self._batches)
            self.waited += time.perf_counter() - started
        return self.last


class Training(NamedTuple):
    """This is a workload made ready to train: `step` takes one step, and returns the loss."""

    step: Callable[[], Any]
    batch_size: int | None = None
    feed: Feed | None = None  # of the user's own data
    reset: Callable[[], Any] | None = None  # makes the next loss that step's own, and not a mean


def _endless(dataset: Iterable[Any], convert: Callable[[Any], Any]) -> Iterator[Any]:
    seen: list[Any] = []
    is_one_shot = isinstance(dataset, Iterator)
    while True:
        is_empty = True
        for batch in dataset:
            is_empty = False
            tensors = convert(batch)
            if is_one_shot and len(seen) < _REMEMBERED:
                seen.append(tensors)
            yield tensors
        if is_empty:
            raise Unsupported("dataset() gave no batches")
        if is_one_shot:  # a generator that ran out: go round its first batches
            dataset = seen
            is_one_shot = False
