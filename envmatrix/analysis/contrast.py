"""Estimates with intervals, from one level for each stack in each round.

A round is one sample: steps within a process are not independent, and whole processes differ by
several percent. Levels are logarithms, so that a ratio is a difference.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from envmatrix.model.results import Estimate

Levels = dict[int, float]
"""The log of each stack's amount, in one round. Higher is worse."""


@dataclass(frozen=True)
class Contrast:
    """A contrast is a mean of logs, with its standard error and degrees of freedom."""

    mean: float
    error: float
    freedom: int
    rounds: int
    threshold: float | None = None  # the smallest change that counts, if not the run's own

    def margin(self, tail: float = 0.025) -> float:
        return _quantile(self.freedom, tail) * self.error if self.freedom else math.inf

    def __neg__(self) -> Contrast:
        return replace(self, mean=-self.mean)

    @property
    def estimate(self) -> Estimate:
        margin = min(self.margin(), 50)
        interval = (math.exp(self.mean - margin), math.exp(self.mean + margin))
        return Estimate(math.exp(self.mean), interval if self.freedom else None, self.rounds)


def sample(values: Sequence[float]) -> Contrast | None:
    """The mean of one value from each round."""
    if not values:
        return None
    count = len(values)
    mean = sum(values) / count
    variance = sum((value - mean) ** 2 for value in values) / max(count - 1, 1)
    return Contrast(mean, math.sqrt(variance / count), count - 1, count)


def strengthened(own: Contrast, variance: float, freedom: int) -> Contrast:
    """The larger of a sample's own error and the pooled one.

    The other stacks lend it only one or two degrees of freedom. With all of theirs, the interval
    for a release that is three times noisier than the rest holds the truth in just 91% of runs.
    """
    pooled = math.sqrt(variance / own.rounds)
    lent = 2 if pooled >= own.error else 1
    return Contrast(own.mean, max(pooled, own.error), min(freedom, own.freedom + lent), own.rounds)


def among_peers(stack: int, rounds: list[Levels]) -> Contrast | None:
    """One stack's own level. Unlike a ratio of two stacks, it moves with each round's luck."""
    own = sample([found[stack] for found in rounds])
    peers = set.intersection(*map(set, rounds)) if rounds else set()
    if own is None or own.rounds < 2 or len(peers) < 2:
        return own
    rounds = [{peer: found[peer] for peer in peers} for found in rounds]
    common = statistics.variance(statistics.fmean(found.values()) for found in rounds)
    residual, freedom = pooled_variance(rounds)
    residual *= 1 - 1 / len(peers)
    # Satterthwaite's degrees of freedom for a sum of two variances.
    weight = common**2 / own.freedom + residual**2 / freedom
    freedom = max(int((common + residual) ** 2 / weight), 1) if weight else own.freedom
    return strengthened(own, common + residual, freedom)


def pooled_variance(rounds: list[Levels]) -> tuple[float, int]:
    """What is left after fitting a level to each stack and each round, and its freedom."""
    import numpy as np

    column = {stack: i for i, stack in enumerate({stack for found in rounds for stack in found})}
    designs = []
    values = []
    for found in rounds:
        # Centring within a round fits that round's level.
        design = np.zeros((len(found), len(column)))
        design[range(len(found)), [column[stack] for stack in found]] = 1
        designs.append(design - design.mean(axis=0))
        value = np.fromiter(found.values(), float)
        values.append(value - value.mean())
    matrix = np.vstack(designs)
    observed = np.concatenate(values)
    fit, _, rank, _ = np.linalg.lstsq(matrix, observed, rcond=1e-9)
    freedom = len(observed) - len(rounds) - int(rank)
    return float(((observed - matrix @ fit) ** 2).sum()) / max(freedom, 1), freedom


@lru_cache(maxsize=4096)
def _quantile(freedom: int, tail: float) -> float:
    from scipy.special import stdtrit

    return float(-stdtrit(freedom, tail))
