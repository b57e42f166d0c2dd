"""What the searches need of the two stacks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from envmatrix.model.measurement import Failure
from envmatrix.model.recording import Fragment


@dataclass(frozen=True)
class StepTimes:
    """These are the seconds that a fragment's step took in each stack, in turns."""

    good: float
    bad: float

    @property
    def ratio(self) -> float:
        return self.bad / self.good

    @property
    def loss(self) -> float:
        return self.bad - self.good


class Replayer(Protocol):
    """A replayer runs fragments in the good stack and in the bad one."""

    @property
    def spent(self) -> float:
        """The share of the budget that has gone."""

    def times(self, fragment: Fragment, *, carefully: bool = False) -> StepTimes | None:
        """None if the fragment does not run in both."""

    def failure(self, fragment: Fragment) -> Failure | None:
        """How the fragment fails in the bad stack, if it does, and runs in the good one."""
