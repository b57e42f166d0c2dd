"""The typical step of each worker, from the short bursts that it ran in turn with the others."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from envmatrix.analysis.contrast import Levels

_SHORTEST = 1e-12
_FEWEST_TURNS = 4
_ERRORS_IN_A_THRESHOLD = 6


def enough_error(threshold: float) -> float:
    """The standard error of a level at which further turns would hardly change a decision."""
    return math.log1p(threshold) / _ERRORS_IN_A_THRESHOLD


def are_enough(turns: Sequence[Sequence[float]], error: float) -> bool:
    """Whether these workers' turns so far give their levels within that standard error.

    Only the scatter is looked at, and never the levels, so stopping here favours no stack.
    """
    import numpy as np

    count = min(map(len, turns), default=0)
    if len(turns) < 2 or count < _FEWEST_TURNS:
        return False
    logs = np.log(np.maximum([times[:count] for times in turns], _SHORTEST))
    scatter = logs - logs.mean(axis=0)
    scatter -= scatter.mean(axis=1, keepdims=True)
    variance = float((scatter**2).sum()) / ((len(turns) - 1) * (count - 1))
    return math.sqrt(variance / count) < error


def levels(seconds: Mapping[int, Sequence[float]], *, alone: bool) -> Levels:
    """One number for each stack, from its turns.

    What a pass has in common is the machine's speed at that moment. It is taken out first, and
    then the turns that something interrupted are trimmed.
    """
    logs = {stack: [math.log(max(s, _SHORTEST)) for s in times] for stack, times in seconds.items()}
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
