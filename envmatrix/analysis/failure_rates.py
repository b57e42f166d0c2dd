"""Where along a path the rate of failures probably changes.

Each stack has one of a few rates, and an upgrade seldom changes it. That is a hidden Markov chain,
so a stack's few launches are read together with those of its neighbours.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from envmatrix.model.results import Launches

# Each rate, with how likely a stack is to have it before any launch.
_PRIOR = {0: 0.4, 0.05: 0.07, 0.15: 0.07, 0.3: 0.07, 0.5: 0.07, 0.7: 0.07, 0.9: 0.07, 1: 0.18}
_CHANGE = 0.1  # the chance that an upgrade draws a new rate
_LARGE = 0.49


@dataclass(frozen=True, kw_only=True)
class Chances:
    """These are the chances of what one upgrade did to the rate."""

    rise: float
    fall: float
    large: float  # that it moved by a half or more, either way


def changes_along(path: Sequence[Launches | None]) -> list[Chances]:
    """The chances for each upgrade. None stands for a stack that is certain to fail."""
    import numpy as np

    rates = np.array(list(_PRIOR))
    prior = np.array(list(_PRIOR.values()))
    moves = (1 - _CHANGE) * np.eye(len(rates)) + _CHANGE * prior
    likelihoods = [
        rates**seen.failed * (1 - rates) ** seen.passed if seen else np.where(rates == 1, 1.0, 0.0)
        for seen in path
    ]
    forward = [prior * likelihoods[0]]
    for likelihood in likelihoods[1:]:
        forward.append((forward[-1] / forward[-1].sum()) @ moves * likelihood)
    backward = [likelihoods[-1]]
    for likelihood in reversed(likelihoods[:-1]):
        backward.insert(0, moves @ (backward[0] / backward[0].sum()) * likelihood)
    difference = rates[None, :] - rates[:, None]
    chances = []
    for before, after in zip(forward[:-1], backward[1:], strict=True):
        joint = np.outer(before, after) * moves
        joint /= joint.sum()
        chances.append(
            Chances(
                rise=float(joint[difference > 0].sum()),
                fall=float(joint[difference < 0].sum()),
                large=float(joint[abs(difference) > _LARGE].sum()),
            )
        )
    return chances
