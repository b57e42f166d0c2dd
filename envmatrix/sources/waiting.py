"""Waiting for the network without silence, and without holding up Ctrl-C."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, as_completed
from contextlib import contextmanager, suppress
from subprocess import CompletedProcess
from typing import TYPE_CHECKING, TypeVar

from envmatrix.model.progress import Progress
from envmatrix.sources import faults

if TYPE_CHECKING:
    from envmatrix.sources.client import HttpClient

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 8
_RUNS = 6
_REMINDER_SECONDS = 10


def patiently(
    run: Callable[[], CompletedProcess[str]],
    doing: str,
    progress: Progress,
    client: Callable[[], HttpClient],
) -> CompletedProcess[str]:
    """Run uv or rattler, and again when a server that was too busy for it is ready."""

    def remind(seconds: float) -> None:
        progress.status(f"Still working to {doing} ({seconds:.0f} s so far)")

    runs = 0
    while True:
        with reminding(remind, _REMINDER_SECONDS):
            done = run()
        runs += 1
        busy = faults.busy_address(done.stderr) if done.returncode else None
        if not busy or runs == _RUNS:
            return done
        client().wait_until_served(busy)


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
        for _ in jobs[:_THREADS]:
            threading.Thread(target=work, daemon=True).start()
        for future in as_completed(futures):
            future.result()
    finally:
        for future in futures:
            future.cancel()
    return [future.result() for future in futures]
