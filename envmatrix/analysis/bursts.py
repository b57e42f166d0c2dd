"""The typical step of each worker, from the short bursts that it ran in turn with the others."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from envmatrix.analysis.contrast import Levels


def levels(seconds: Mapping[int, Sequence[float]], *, alone: bool) -> Levels:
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
