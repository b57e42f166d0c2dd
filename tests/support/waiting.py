"""Waiting for something that another process does."""

import time


def wait_for(condition, seconds=120):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found
