"""What the machine that runs the tests has, and what it lacks."""

import os
from pathlib import Path

import pytest

CORES = sorted(os.sched_getaffinity(0))  # read before each process is given its share

_CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
# No machine can be set up to have another processor, so this is a skip in CI too.
needs_onednn = pytest.mark.skipif(
    _CPU_FLAGS.isdisjoint({"avx512_vnni", "avx512_bf16", "amx_bf16"}),
    reason="without oneDNN, this upgrade changes the time by only about 10%",
)


def unavailable(reason):
    """What a test needs is missing: a fault in CI, and a reason to skip anywhere else."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
