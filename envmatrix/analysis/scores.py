"""Judging a score against its spread between seeds, as releases draw different random numbers."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from envmatrix.analysis.contrast import Contrast
from envmatrix.model.measurement import Measurement

SPREADS = 2.5
"""A score has changed once it is so many standard deviations between seeds away."""

WITHOUT_SPREAD = 0.05
"""The smallest change that counts in a score that no seed moves."""

_SMALLEST_CHANGE = 0.002
_CONVERGED = 1e-4  # of the first loss; below it, losses differ only by rounding


def comparable(score: float, measurement: Measurement) -> float:
    """The score, with all losses that have converged taken as the same."""
    first = measurement.losses[0] if measurement.losses else 0
    return max(score, _CONVERGED * first) if first > 0 and score >= 0 else score


def judged(
    paired: Contrast, before: Sequence[float], after: Sequence[float], least: float | None
) -> Contrast:
    """A contrast of two stacks' levels, with the threshold that their spread gives.

    Both have the same seed in a round, which clears them quickly if they draw the same numbers.
    For a finding the pairs do not count: rounded scores can differ by the same amount by chance.
    """
    if paired.rounds < 2:
        return paired
    spread = statistics.stdev(before)
    if spread:
        threshold = max(math.expm1(min(SPREADS * spread, 50)), least or _SMALLEST_CHANGE)
    else:
        threshold = least or WITHOUT_SPREAD
    if abs(paired.mean) < math.log1p(threshold):
        return replace(paired, threshold=threshold)
    error = math.sqrt((spread**2 + statistics.variance(after)) / paired.rounds)
    return replace(paired, error=error, freedom=2 * (paired.rounds - 1), threshold=threshold)
