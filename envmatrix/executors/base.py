"""What every executor offers."""

from __future__ import annotations

from typing import Protocol

from envmatrix.model.measurement import Gpu, Round, RoundPlan
from envmatrix.rounds.turns import Tick


class Executor(Protocol):
    def gpu(self) -> Gpu | None:
        """The GPU that rounds would run on."""

    def capacity(self, gpu: Gpu | None) -> int:
        """How many workers fit side by side."""

    def play(self, plan: RoundPlan, tick: Tick) -> Round: ...
