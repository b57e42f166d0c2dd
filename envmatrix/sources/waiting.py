"""Waiting for the network without silence, and without holding up Ctrl-C."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, as_completed
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 8


@contextmanager
def reminding(remind: Callable[[float], None], every: float) -> Iterator[None]:
    """While the block runs, call `remind` at intervals with the seconds that have passed."""
    is_done = threading.Event()

    def watch() -> None:
        waited = 0.0
        while not is_done.wait(every):
            waited += every
            remind(waited)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        is_done.set()


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Like an executor's `map`, but an error or Ctrl-C does not wait for a stalled request."""
    jobs: list[tuple[T, Future[R]]] = [(item, Future()) for item in items]
    waiting: queue.SimpleQueue[tuple[T, Future[R]]] = queue.SimpleQueue()
    for job in jobs:
        waiting.put(job)

    def work() -> None:
        with suppress(queue.Empty):
            while True:
                item, future = waiting.get_nowait()
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(function(item))
                    except Exception as error:
                        future.set_exception(error)

    futures = [future for _, future in jobs]
    try:
        for _ in range(min(len(jobs), _THREADS)):
            threading.Thread(target=work, daemon=True).start()
        for future in as_completed(futures):
            future.result()
    finally:
        for future in futures:
            future.cancel()
    return [future.result() for future in futures]
