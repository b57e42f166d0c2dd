"""Another process that takes every core in bursts, as a colleague's job would."""

import multiprocessing
import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager


def _burn(parent: int) -> None:
    rng = random.Random()
    while os.getppid() == parent:
        until = time.monotonic() + rng.uniform(0.05, 1.5)
        while time.monotonic() < until:
            pass
        time.sleep(rng.uniform(0.2, 3))


@contextmanager
def bursts() -> Iterator[None]:
    burners = [
        multiprocessing.Process(target=_burn, args=(os.getpid(),)) for _ in os.sched_getaffinity(0)
    ]
    for burner in burners:
        burner.start()
    try:
        yield
    finally:
        for burner in burners:
            burner.kill()
