"""Whether a speed-up that was once measured is still there."""

from __future__ import annotations

from envmatrix.model.pin import Gain, Holding
from envmatrix.model.results import Estimate

FEWEST_ROUNDS = 3
MOST_ROUNDS = 10
WORST_FIRST: tuple[Holding, ...] = ("lost", "inconclusive", "holds")


def holding(gain: Gain, now: Estimate | None, threshold: float) -> Holding:
    """A speed-up is lost if it fell by the threshold, or if a clear gain is now none at all."""
    if not now or not now.interval or now.rounds < FEWEST_ROUNDS:
        return "inconclusive"
    floor = gain.speedup / (1 + threshold)
    was_clear_gain = gain.low > 1 + threshold / 4
    if was_clear_gain:
        floor = max(floor, 1)
    low, high = now.interval
    if low >= floor:
        return "holds"
    return "lost" if now.value < floor and high < gain.low else "inconclusive"
