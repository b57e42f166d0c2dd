"""What the machine that runs the tests has, and what it lacks."""

import os

import pytest

CORES = sorted(os.sched_getaffinity(0))  # read before each process is given its share


def unavailable(reason):
    """What a test needs is missing: a fault in CI, and a reason to skip anywhere else."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
