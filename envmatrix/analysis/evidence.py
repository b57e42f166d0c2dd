"""Estimates with intervals, from rounds.

A round is one sample: steps within a process are not independent, and whole processes differ by
several percent. All arithmetic is on logarithms, so that a ratio is a difference.
"""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from envmatrix.model.measurement import Case, Measurement, Round
from envmatrix.model.results import Estimate

Levels = dict[int, float]
"""The log of each stack's step time, in one round."""


@dataclass(frozen=True)
class Contrast:
    """A contrast is a mean of logs, with its standard error and degrees of freedom."""

    mean: float
    error: float
    freedom: int
    rounds: int

    def margin(self, tail: float = 0.025) -> float:
        return _quantile(self.freedom, tail) * self.error if self.freedom else math.inf

    def __neg__(self) -> Contrast:
        return Contrast(-self.mean, self.error, self.freedom, self.rounds)

    @property
    def estimate(self) -> Estimate:
        margin = min(self.margin(), 50)
        interval = (math.exp(self.mean - margin), math.exp(self.mean + margin))
        return Estimate(math.exp(self.mean), interval if self.freedom else None, self.rounds)


@dataclass(frozen=True)
class Sighting:
    """A sighting is a measurement, with the round that it is from."""

    round: int
    alone: bool
    measurement: Measurement


class Evidence:
    """The evidence is every round of a run, arranged for comparing stacks."""

    def __init__(self, rounds: Iterable[Round] = ()) -> None:
        self.rounds = 0
        self._sightings: dict[tuple[int, Case], list[Sighting]] = defaultdict(list)
        self._levels: dict[tuple[Case, bool], dict[int, Levels]] = defaultdict(dict)
        self._pooled: dict[tuple[Case, bool], tuple[float, int]] = {}
        for measured in rounds:
            self.add(measured)

    def add(self, measured: Round) -> None:
        timed: dict[Case, dict[int, Sequence[float]]] = defaultdict(dict)
        for measurement in measured.measurements:
            sighting = Sighting(round=self.rounds, alone=measured.alone, measurement=measurement)
            self._sightings[measurement.stack, measurement.case].append(sighting)
            if measurement.seconds and not measurement.failure:
                peak = measurement.peak_bytes  # taken only when memory is the metric
                timed[measurement.case][measurement.stack] = [peak] if peak else measurement.seconds
        for case, seconds in timed.items():
            self._levels[case, measured.alone][self.rounds] = levels(seconds, alone=measured.alone)
            self._pooled.pop((case, measured.alone), None)
        self.rounds += 1

    def sightings(self, stack: int, case: Case) -> list[Sighting]:
        return self._sightings.get((stack, case), [])

    def stacks(self, case: Case) -> list[int]:
        """The stacks in which a case was tried."""
        return [stack for stack, tried in self._sightings if tried == case]

    def shared_rounds(self, case: Case, first: int, second: int, *, alone: bool) -> int:
        """The rounds in which both were tried, whatever came of it."""
        seen = {s.round for s in self.sightings(first, case) if s.alone == alone}
        return sum(sighting.round in seen for sighting in self.sightings(second, case))

    def contrast(self, case: Case, before: int, after: int, *, alone: bool) -> Contrast | None:
        """After over before, from the rounds that had both."""
        rounds = self._levels[case, alone].values()
        own = _sample([r[after] - r[before] for r in rounds if before in r and after in r])
        if own is None or own.rounds < 2:
            return own
        if (case, alone) not in self._pooled:
            self._pooled[case, alone] = _pooled_variance(list(rounds))
        variance, freedom = self._pooled[case, alone]
        return _strengthened(own, 2 * variance, freedom)

    def across(self, before: tuple[int, Case], after: tuple[int, Case]) -> Contrast | None:
        """After over before, where the two may differ in precision as well."""
        old, old_case = before
        new, new_case = after
        bottom = self._rounds(old, old_case)
        top = self._rounds(new, new_case)
        return _sample([top[n][new] - bottom[n][old] for n in top.keys() & bottom])

    def time(self, stack: int, case: Case) -> Contrast | None:
        return _among_peers(stack, list(self._rounds(stack, case).values()))

    def quotient(self, stack: int, over: Case, under: Case) -> Contrast | None:
        """One case over another in the same worker, such as fp32 over fp16."""
        top = self._rounds(stack, over)
        bottom = self._rounds(stack, under)
        quotients = [
            {s: top[number][s] - bottom[number][s] for s in top[number].keys() & bottom[number]}
            for number in top.keys() & bottom
        ]
        return _among_peers(stack, quotients)

    def _rounds(self, stack: int, case: Case) -> dict[int, Levels]:
        """The rounds in which this stack was timed, by number."""
        seen = self.sightings(stack, case)
        found = {s.round: self._levels[case, s.alone].get(s.round, {}) for s in seen}
        return {number: levels for number, levels in found.items() if stack in levels}


def levels(seconds: dict[int, Sequence[float]], *, alone: bool) -> Levels:
    """One number for each stack, from its turns.

    What a pass has in common is the machine's speed at that moment. It is taken out first, and
    then the turns that something interrupted are trimmed.
    """
    logs = {stack: [math.log(max(s, 1e-12)) for s in times] for stack, times in seconds.items()}
    centres = {stack: _trimmed_mean(values) for stack, values in logs.items()}
    if alone:
        return centres
    offsets = [[value - centres[stack] for value in values] for stack, values in logs.items()]
    moments = [_trimmed_mean(one_pass) for one_pass in zip(*offsets, strict=False)]
    return {
        stack: _trimmed_mean([v - moment for v, moment in zip(values, moments, strict=False)])
        + _trimmed_mean(moments)
        for stack, values in logs.items()
    }


def _trimmed_mean(values: Sequence[float]) -> float:
    cut = (len(values) + 1) // 4
    kept = sorted(values)[cut : len(values) - cut]
    return sum(kept) / len(kept)


def _sample(values: Sequence[float]) -> Contrast | None:
    if not values:
        return None
    count = len(values)
    mean = sum(values) / count
    variance = sum((value - mean) ** 2 for value in values) / max(count - 1, 1)
    return Contrast(mean, math.sqrt(variance / count), count - 1, count)


def _strengthened(own: Contrast, variance: float, freedom: int) -> Contrast:
    """The larger of a sample's own error and the pooled one.

    The other stacks lend it only one or two degrees of freedom. With all of theirs, the interval
    for a release that is three times noisier than the rest holds the truth in just 91% of runs.
    """
    pooled = math.sqrt(variance / own.rounds)
    lent = 2 if pooled >= own.error else 1
    return Contrast(own.mean, max(pooled, own.error), min(freedom, own.freedom + lent), own.rounds)


def _among_peers(stack: int, rounds: list[Levels]) -> Contrast | None:
    """One stack's own level. Unlike a ratio of two stacks, it moves with each round's luck."""
    own = _sample([found[stack] for found in rounds])
    peers = set.intersection(*map(set, rounds)) if rounds else set()
    if own is None or own.rounds < 2 or len(peers) < 2:
        return own
    rounds = [{peer: found[peer] for peer in peers} for found in rounds]
    common = statistics.variance(statistics.fmean(found.values()) for found in rounds)
    residual, freedom = _pooled_variance(rounds)
    residual *= 1 - 1 / len(peers)
    # Satterthwaite's degrees of freedom for a sum of two variances.
    weight = common**2 / own.freedom + residual**2 / freedom
    freedom = max(int((common + residual) ** 2 / weight), 1) if weight else own.freedom
    return _strengthened(own, common + residual, freedom)


def _pooled_variance(rounds: list[Levels]) -> tuple[float, int]:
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
