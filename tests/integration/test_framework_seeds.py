"""The offset of seeds, in real frameworks."""

import pytest
from support.frameworks import CPU, NEWEST_TORCH, full
from support.paths import ROOT, WORKLOADS

OFFSET = f"""
import runpy, sys
runpy.run_path({str(ROOT / "envmatrix/probe/launch.py")!r})["load"]("scripts.seeds").install({{}})
sys.argv[1:] = {{!r}}, "{{}}"
runpy.run_path({str(WORKLOADS / "seeded.py")!r})
"""


@pytest.mark.parametrize(
    ("stack", "framework"),
    [
        full("jax0.5", "jax"),
        full(NEWEST_TORCH, "torch"),
        full("tf2.9", "tensorflow"),
        full("tf2.15", "tensorflow"),
        full("tf2.16", "tensorflow"),
    ],
)
def test_an_offset_draws_just_what_the_larger_seed_does(real, stack, framework):
    offset = real.python(stack, OFFSET.format(3, framework, 42), *CPU)
    assert offset == real.python(stack, OFFSET.format(0, framework, 45), *CPU)
