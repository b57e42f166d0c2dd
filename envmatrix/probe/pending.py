"""The work that a user's step has only started when it returns."""

from __future__ import annotations

import inspect
import queue
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from .training import Unsupported

_POLL_SECONDS = 0.0002
_PATIENCE_SECONDS = 2.0  # for a queue from which nothing is taken


class PendingWork:
    """This runs a step's coroutine, and waits for its futures and for the queues that it fills."""

    def __init__(self) -> None:
        self._futures: deque[Future[Any]] = deque()
        self._queues: set[queue.Queue[Any]] = set()
        self._loop: Any = None

    def tracked(self, step: Callable[[], Any]) -> Callable[[], Any]:
        def take_step() -> Any:
            result = step()
            if isinstance(result, Future):
                self._futures.append(result)
            elif inspect.isawaitable(result):
                return self._awaited(result)
            elif inspect.isgenerator(result) or inspect.isasyncgen(result):
                raise Unsupported("the step is a generator, so a call of it does no work")
            return result

        return take_step

    @contextmanager
    def finding_queues(self) -> Iterator[None]:
        """Note each queue that this thread fills within the block. Others fill those of input."""
        put = queue.Queue.put
        stepping = threading.get_ident()

        def noted(target: queue.Queue[Any], *given: Any, **named: Any) -> None:
            if threading.get_ident() == stepping:
                self._queues.add(target)
            put(target, *given, **named)

        queue.Queue.put = noted  # type: ignore[assignment, method-assign]
        try:
            yield
        finally:
            queue.Queue.put = put  # type: ignore[method-assign]

    def wait(self, result: Any) -> Any:
        """Once all that was started is done: the last step's result, or else its future's."""
        while self._futures:
            self._futures.popleft().result()
        self._queues = {filled for filled in self._queues if _drains(filled)}
        return result.result() if isinstance(result, Future) else result

    def _awaited(self, result: Any) -> Any:
        import asyncio

        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            weakref.finalize(self, self._loop.close)
        return self._loop.run_until_complete(result)


def _drains(filled: queue.Queue[Any]) -> bool:
    """Wait until a queue is empty and its work is done. False for one that is only a store."""
    size = filled.qsize()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not _is_idle(filled):
        if filled.qsize() < size:
            size = filled.qsize()
            deadline = time.monotonic() + _PATIENCE_SECONDS
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _is_idle(filled: queue.Queue[Any]) -> bool:
    """A consumer has finished if it says so with `task_done`, or if it asks for more."""
    with filled.mutex:
        is_asked_for_more = bool(filled.not_empty._waiters)  # type: ignore[attr-defined]
        return not filled.unfinished_tasks or (is_asked_for_more and not filled.queue)
