"""How much of a script's time goes to fetching batches, by sampling its stack.

That works for any loader, since a loop gets its batches from an iterator, or from a function whose
name says so.
"""

from __future__ import annotations

import inspect
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from . import places

_PAUSE = 0.001
_FETCHES = re.compile(
    r"__next__|_?(get|next|load|fetch|read|sample|make)_?(next_|random_)?(mini_?)?batch(es)?"
)


class FetchTime:
    """This adds up the seconds that were sampled, and those of them in a fetch."""

    def __init__(self) -> None:
        self.sampled = 0.0
        self.fetching = 0.0

    @property
    def share(self) -> float | None:
        """None if no fetch was seen: the script may load its data in a way that does not show."""
        return self.fetching / self.sampled if self.fetching else None


@contextmanager
def sampling(thread: int, step: places.Place) -> Iterator[FetchTime]:
    """Within the block, sample a thread whose steps end at that place."""
    found = FetchTime()
    done = threading.Event()

    def sample() -> None:
        last = time.perf_counter()
        while not done.wait(_PAUSE):
            place = places.of_frame(sys._current_frames().get(thread))
            now = time.perf_counter()
            found.sampled += now - last
            if is_fetching(place, step):
                found.fetching += now - last
            last = now

    # A loader in pure Python would otherwise keep the sampler waiting until it has returned.
    usual_interval = sys.getswitchinterval()
    sys.setswitchinterval(_PAUSE / 5)
    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield found
    finally:
        done.set()
        sampler.join()
        sys.setswitchinterval(usual_interval)


def is_fetching(place: places.Place, step: places.Place) -> bool:
    """Only the calls that the step itself is not inside count: a generator may hold the loop."""
    around_step = {code for code, _ in step}
    calls = [code for code, _ in place if code not in around_step]
    if not calls:
        return False
    is_generator = calls[0].co_flags & inspect.CO_GENERATOR and calls[0].co_name != "<genexpr>"
    return bool(is_generator) or any(_FETCHES.fullmatch(code.co_name) for code in calls)
