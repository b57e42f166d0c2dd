"""Comparing drivers, which cannot share a node and so cannot take turns.

Nodes differ in speed, so each is reduced to its own ratio of the lower precision over fp32. A node
is then one sample, as a round is elsewhere: its rounds all share whatever is odd about it.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

from envmatrix.analysis.bursts import levels
from envmatrix.analysis.contrast import Contrast
from envmatrix.analysis.evidence import Evidence
from envmatrix.model.measurement import CONTROL, Case, Measurement

FEWEST_ROUNDS = 3  # on each node
MOST_ROUNDS = 8
MOST_NODES = 4  # for each driver


def quotients(evidence: Evidence, stack: int, case: Case) -> dict[str, list[float]]:
    """For each node, the log of the case's time over its control's, in each round."""
    controls = {
        s.round: s.measurement for s in evidence.sightings(stack, Case(case.workload, CONTROL))
    }
    found: dict[str, list[float]] = {}
    for sighting in evidence.sightings(stack, case):
        control = controls.get(sighting.round)
        lower = sighting.measurement
        if control and _is_timed(control) and _is_timed(lower):
            level = levels({0: control.seconds, 1: lower.seconds}, alone=sighting.alone)
            found.setdefault(lower.node or "", []).append(level[1] - level[0])
    return found


def compare(before: Sequence[Sequence[float]], after: Sequence[Sequence[float]]) -> Contrast | None:
    """Each side is its nodes' rounds. With one node on each, only the rounds can give an error."""
    sides = [[rounds for rounds in side if len(rounds) > 1] for side in (before, after)]
    if not all(sides):
        return None
    means = [[statistics.fmean(rounds) for rounds in side] for side in sides]
    change = statistics.fmean(means[1]) - statistics.fmean(means[0])
    every = [rounds for side in sides for rounds in side]
    within, freedom = _pooled(every)
    variance = within * statistics.fmean(1 / len(rounds) for rounds in every)
    if len(every) > 2:
        between, freedom = _pooled(means)
        variance = max(variance, between)  # a few nodes may agree by luck
    error = math.sqrt(variance * sum(1 / len(side) for side in sides))
    return Contrast(change, error, freedom, min(map(len, every)))


def _is_timed(measurement: Measurement) -> bool:
    return bool(measurement.seconds) and not measurement.failure


def _pooled(samples: Sequence[Sequence[float]]) -> tuple[float, int]:
    """The variance within the samples, and its degrees of freedom."""
    freedom = sum(len(sample) - 1 for sample in samples)
    return sum(statistics.pvariance(sample) * len(sample) for sample in samples) / freedom, freedom
