"""Offsetting the seeds that a user's code sets."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envmatrix.probe.scripts.seeds import shifted

DRAWS = """
import pickle, random
import numpy as np
from numpy.random import RandomState, default_rng, seed

def seed_everything(value):
    random.seed(value)
    seed(value)

class Own(RandomState):
    pass

seed_everything(SEED)
print(random.random(), np.random.rand())
random.seed(a=SEED)
np.random.seed(seed=SEED)
print(random.random(), np.random.rand())
print(random.Random(SEED).random(), default_rng(SEED).random(), default_rng([SEED]).random())
state = pickle.loads(pickle.dumps(RandomState(SEED)))
print(state.rand(), Own(seed=np.uint32(SEED)).rand())
print(isinstance(state, RandomState), isinstance(np.random.mtrand._rand, RandomState))
print(isinstance(state, Own), isinstance(Own(), Own), isinstance(3, RandomState))
state = RandomState()
state.seed(SEED)
print(state.rand())
"""


def printed(code, *, offset):
    head = f"from envmatrix.probe.scripts import seeds\nseeds.install({offset})\n"
    return subprocess.check_output([sys.executable, "-c", head + code], text=True)


def test_an_offset_draws_just_what_the_larger_seed_does():
    offset = printed("SEED = 42" + DRAWS, offset=3)
    assert offset == printed("SEED = 45" + DRAWS, offset=0)
    assert offset != printed("SEED = 42" + DRAWS, offset=0)


@pytest.mark.parametrize(("offset", "is_touched"), [(0, "False"), (1, "True")])
def test_without_an_offset_nothing_is_touched(offset, is_touched):
    code = "import random\nprint(hasattr(random.seed, '__wrapped__'))"
    assert printed(code, offset=offset).strip() == is_touched


@given(st.integers(0, 2**64 - 1), st.integers(1, 1000), st.sampled_from([31, 32, 63, 64]))
def test_a_seed_stays_within_any_range_that_it_was_in(seed, offset, bits):
    seed = (2**bits - 1 - seed) % 2**bits
    assert 0 <= shifted(seed, offset) < 2**bits
    assert shifted(seed, offset) != seed
