"""Holding a script's thread at the end of a step, until another thread lets it take some more."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NoReturn, TypeVar

from ..timing import OutOfSteps, TakenSteps
from . import places
from .steps import Loop

T = TypeVar("T")

_POLL_SECONDS = 0.5
_LEAST_PATIENCE = 10.0


class Gate:
    """The script's thread calls `arrive` after each step, and the server's thread `let_through`."""

    def __init__(self, loop: Loop, startup_seconds: float) -> None:
        """This is made on the script's thread, at the end of its first step."""
        self.loop = loop
        self.has_ended = False
        self._patience = max(startup_seconds, _LEAST_PATIENCE)  # for a second loop to begin
        self.thread = threading.get_ident()
        self.place = places.of_frame(sys._getframe())
        places.read_ahead(self.place)
        self._opened = threading.Semaphore(0)
        self._closed = threading.Semaphore(0)
        self._wanted = 0
        self._started = 0.0
        self._deadline = 0.0
        self._taken = TakenSteps(0, 0.0, None)
        self._errand: Callable[[], None] | None = None  # for the script's thread, while it is held
        self._is_astray = False  # the script has left its loop, and is not held

    # The script's side.

    def wait(self) -> None:
        self._run_errands()
        self._started = time.perf_counter()
        self._deadline += self._started

    def arrive(self, loop: Loop, loss: Any, count: int) -> None:
        self.loop = loop
        self.thread = threading.get_ident()
        self.place = places.of_frame(sys._getframe())
        if self.has_ended:
            self.end()
        number = self._taken.number + count
        if number < self._wanted and time.perf_counter() < self._deadline:
            self._taken = TakenSteps(number, time.perf_counter() - self._started, loss)
            return
        loop.wait(loss)
        self._taken = TakenSteps(number, time.perf_counter() - self._started, loss)
        self._closed.release()
        self.wait()

    def end(self) -> NoReturn:
        """The script goes no further. Its process stays, to answer for what it has done."""
        self.has_ended = True
        self._closed.release()
        while True:
            self._run_errands()

    def _run_errands(self) -> None:
        """Return once the gate is opened for steps."""
        self._opened.acquire()
        while self._errand:
            errand = self._errand
            self._errand = None
            errand()
            self._opened.acquire()

    def is_in_loop(self, place: places.Place | None = None) -> bool:
        """Whether a step may yet follow from a place, by default where the script is now."""
        if place is None:
            place = places.of_frame(sys._current_frames().get(self.thread))
        return places.is_in_loop(place, self.place)

    @property
    def is_on_its_thread(self) -> bool:
        return threading.get_ident() == self.thread

    # The server's side.

    def call(self, function: Callable[[], T]) -> T:
        """Call a function on the script's thread, while that is held."""
        if self._is_astray:
            raise OutOfSteps
        result: Future[T] = Future()

        def errand() -> None:
            try:
                result.set_result(function())
            except Exception as error:
                result.set_exception(error)

        self._errand = errand
        self._opened.release()
        return result.result()

    def let_through(self, count: int, seconds: float) -> TakenSteps:
        """Take `count` steps, or fewer if they have lasted for `seconds`, or were the last."""
        if self.has_ended:
            raise OutOfSteps
        self._wanted = count
        self._deadline = seconds
        self._taken = TakenSteps(0, 0.0, None)
        self._opened.release()
        outside = 0.0
        while not self._closed.acquire(timeout=_POLL_SECONDS):
            # What follows its loop may take an hour, or wait for ever.
            outside = 0.0 if self.is_in_loop() else outside + _POLL_SECONDS
            if outside > self._patience:
                self.has_ended = True
                self._is_astray = True
                break
        if not self._taken.number:
            raise OutOfSteps
        return self._taken
