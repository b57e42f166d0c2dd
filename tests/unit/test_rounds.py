"""How long a round's warm-up takes, and when its turns end."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envmatrix.analysis import bursts
from envmatrix.rounds.turns import warm_up_time


@pytest.mark.parametrize(("workers", "at_once", "whole"), [(6, 2, 30), (5, 1, 50), (3, 16, 10)])
def test_the_first_warm_worker_foretells_the_whole_warm_up(workers, at_once, whole):
    """Each takes ten seconds."""
    for before in range(workers):
        assert warm_up_time(10 * (before // at_once + 1), before + 1, workers, at_once) == whole


def turns(scatter, count, levels=(1, 2, 30), seed=0):
    """The machine's speed moves a great deal between passes, and each worker by `scatter` more."""
    rng = random.Random(seed)
    moments = [rng.lognormvariate(0, 0.5) for _ in range(count)]
    return [[level * m * rng.lognormvariate(0, scatter) for m in moments] for level in levels]


@pytest.mark.parametrize(
    ("scatter", "count", "threshold", "are_enough"),
    [
        (0.01, 3, 0.2, False),
        (0.01, 4, 0.2, True),
        (0.2, 9, 0.2, False),
        (0.04, 6, 0.2, True),
        (0.04, 6, 0.05, False),
    ],
)
def test_turns_end_once_their_scatter_is_small_beside_the_threshold(
    scatter, count, threshold, are_enough
):
    assert bursts.are_enough(turns(scatter, count), bursts.enough_error(threshold)) == are_enough


@given(st.integers(), st.lists(st.floats(0.01, 100), min_size=3, max_size=3))
def test_when_turns_end_does_not_depend_on_which_stack_is_slower(seed, levels):
    error = bursts.enough_error(0.2)
    alike = turns(0.07, 5, levels=(1, 1, 1), seed=seed)
    assert bursts.are_enough(turns(0.07, 5, levels, seed), error) == bursts.are_enough(alike, error)


def test_a_worker_alone_takes_all_its_turns():
    assert not bursts.are_enough(turns(0, 9, levels=[1]), bursts.enough_error(0.2))
