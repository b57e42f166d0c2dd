"""Whether a speed-up that was once measured is still there."""

from __future__ import annotations

from envmatrix.model.pin import Holding
from envmatrix.model.results import Estimate

FEWEST_ROUNDS = 3
MOST_ROUNDS = 10
WORST_FIRST: tuple[Holding, ...] = ("lost", "inconclusive", "holds")


def holding(pinned: Estimate, now: Estimate | None, threshold: float) -> Holding:
    """A speed-up is lost if it fell by the threshold, or if a clear gain is now none at all."""
    if not (pinned.interval and now and now.interval) or now.rounds < FEWEST_ROUNDS:
        return "inconclusive"
    pinned_low, _ = pinned.interval
    floor = pinned.value / (1 + threshold)
    was_clear_gain = pinned_low > 1 + threshold / 4
    if was_clear_gain:
        floor = max(floor, 1)
    low, high = now.interval
    if low >= floor:
        return "holds"
    return "lost" if now.value < floor and high < pinned_low else "inconclusive"
