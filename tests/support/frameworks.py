"""What the tests on real TensorFlow, PyTorch and JAX share."""

import pytest

from envmatrix.stacks import catalogue
from support.paths import ROOT

NEWEST = f"tf{catalogue.framework('tensorflow').releases[-1].version}"
NEWEST_TORCH = f"torch{catalogue.framework('torch').releases[-1].version}"
DTYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}
CPU = ("--device", "cpu")
DENSE = ROOT / "benchmarks" / "dense.py"


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)
