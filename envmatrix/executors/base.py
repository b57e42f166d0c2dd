"""What every executor offers."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

from envmatrix.model.cluster import Site
from envmatrix.model.inspection import Inspection, InspectionPlan
from envmatrix.model.measurement import Round, RoundPlan
from envmatrix.rounds.turns import Tick


class Executor(Protocol):
    preferred: str | None  # the hardware to choose, where there is a choice

    @property
    def is_parallel(self) -> bool:
        """Whether it should be given all the rounds that are known to be needed, at once."""

    @property
    def width(self) -> int:
        """How many rounds it could start right now."""

    def site(self, on_cpu: bool) -> Site:
        """A host like all those that rounds will run on."""

    def sites(self, drivers: Collection[str]) -> list[Site]:
        """All of those hosts that can be had, looking further if some drivers are sought."""

    def resume(self, run: str, tick: Tick) -> Iterator[Round]:
        """Name the run that the rounds will be for. Gives those that it had under way."""

    def play(self, plans: Sequence[RoundPlan], tick: Tick) -> Iterator[tuple[int, Round]]:
        """Each round as it ends, with its plan's position, and how long it had the device."""

    def examine(self, plan: InspectionPlan, tick: Tick) -> Inspection: ...
