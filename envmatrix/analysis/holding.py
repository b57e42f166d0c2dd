"""Whether a speed-up that was once measured is still there."""

from __future__ import annotations

from envmatrix.model.pin import Gain, Holding
from envmatrix.model.results import Estimate

FEWEST_ROUNDS = 3
MOST_ROUNDS = 10
WORST_FIRST: tuple[Holding, ...] = ("lost", "inconclusive", "holds")


def holding(gain: Gain, now: Estimate | None, threshold: float) -> Holding:
    """It is lost if it fell by the threshold or, having been a clear gain, is none any more."""
    if not now or not now.interval or now.rounds < FEWEST_ROUNDS:
        return "inconclusive"
    floor = max(gain.speedup / (1 + threshold), 1 if gain.low > 1 + threshold / 4 else 0)
    low, high = now.interval
    if low >= floor:
        return "holds"
    return "lost" if now.value < floor and high < gain.low else "inconclusive"
