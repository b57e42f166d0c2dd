"""What every executor offers."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

from envmatrix.model.cluster import Site
from envmatrix.model.inspection import Inspection, InspectionPlan
from envmatrix.model.measurement import Round, RoundPlan
from envmatrix.rounds.progress import ProgressCallback


class Executor(Protocol):
    """An executor runs rounds and inspections, all on one kind of hardware.

    Its constructor settles which: whether to stay on the CPU, and what to prefer on a cluster.
    """

    @property
    def is_parallel(self) -> bool:
        """Whether it should be given all the rounds that are known to be needed, at once."""

    @property
    def width(self) -> int:
        """How many rounds it could start right now."""

    def site(self) -> Site:
        """A host like all those that rounds will run on."""

    def sites(self, drivers: Collection[str]) -> list[Site]:
        """All of those hosts that can be had, looking further if some drivers are sought."""

    def resume(self, run: str, on_progress: ProgressCallback) -> Iterator[Round]:
        """The rounds of this run that an interrupted command left under way."""

    def run_rounds(
        self, run: str, plans: Sequence[RoundPlan], on_progress: ProgressCallback
    ) -> Iterator[tuple[int, Round]]:
        """Each round as it ends, with its plan's position. `run` is the name for `resume`."""

    def release(self, keep: Collection[int] = ()) -> None:
        """End the processes that earlier rounds have left for later ones, but for these stacks'."""

    def inspect(self, plan: InspectionPlan, on_progress: ProgressCallback) -> Inspection: ...
