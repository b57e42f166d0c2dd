"""Whether the speed-up that a pin records still holds."""

import pytest

from envmatrix.analysis.holding import holding
from envmatrix.model.pin import Gain
from envmatrix.model.results import Estimate


@pytest.mark.parametrize(
    ("then", "now", "state"),
    [
        ((2.5, 2.4), (2.4, 2.2, 2.6), "holds"),
        ((2.5, 2.4), (0.5, 0.4, 0.6), "lost"),
        ((2.5, 2.4), (2.0, 1.5, 2.7), "inconclusive"),
        ((2.5, 1.2), (1.9, 1.8, 2.0), "inconclusive"),  # the evidence was never that sure
        ((1.15, 1.12), (0.98, 0.97, 0.99), "lost"),
        ((0.05, 0.04), (0.05, 0.048, 0.052), "holds"),
    ],
)
def test_a_speed_up_is_lost_only_beyond_both_intervals(then, now, state):
    gain = Gain(workload="a", speedup=then[0], low=then[1], high=then[0] * 1.1, rounds=3)
    assert holding(gain.estimate, Estimate(now[0], now[1:], 3), 0.2) == state
