"""Estimating how long a round's warm-up takes."""

import pytest

from envmatrix.rounds.turns import warm_up_time


@pytest.mark.parametrize(("workers", "at_once", "whole"), [(6, 2, 30), (5, 1, 50), (3, 16, 10)])
def test_the_first_warm_worker_foretells_the_whole_warm_up(workers, at_once, whole):
    """Each takes ten seconds."""
    for before in range(workers):
        assert warm_up_time(10 * (before // at_once + 1), before + 1, workers, at_once) == whole
