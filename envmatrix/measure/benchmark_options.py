"""What a run measures, and how."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, replace

from envmatrix.analysis.timings import cases_of
from envmatrix.model.choices import TENSORFLOW_ONLY, Better, Metric
from envmatrix.model.measurement import Case, RoundRequest, Workload


@dataclass(frozen=True)
class BenchmarkOptions:
    """These hold for every stack and every round of a run."""

    workloads: tuple[Workload, ...]
    _: KW_ONLY
    precision: str = "fp16"
    threads: int | None = None
    timeout: float = 300
    metric: Metric = "time"
    batch_size: int | None = None
    steps: int | None = None  # of the long look, if the user has chosen them
    better: Better = "lower"  # for a score
    reserve: tuple[Workload, ...] = ()  # measured only if the others leave time

    @property
    def all_workloads(self) -> tuple[Workload, ...]:
        return (*self.workloads, *self.reserve)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(workload.name for workload in self.workloads)

    @property
    def has_command(self) -> bool:
        """Whether a workload is a command that is only seen from outside."""
        return any(workload.is_opaque for workload in self.workloads)

    @property
    def has_script(self) -> bool:
        return any(workload.is_script for workload in self.workloads)

    @property
    def followed(self) -> tuple[str, ...]:
        """The workloads whose step time gets the long look: the user's own, or all on request."""
        if self.metric != "time":
            return ()
        return tuple(
            workload.name
            for workload in self.workloads
            if not workload.is_opaque and (self.steps or not workload.is_built_in)
        )

    @property
    def workers_per_stack(self) -> int:
        """A script is launched once for each precision."""
        return len(self.cases("")) if self.has_script else 1

    @property
    def runs_alone(self) -> bool:
        """Whether workers cannot take turns, and so run one after another."""
        is_distributed = any(workload.is_distributed for workload in self.workloads)
        return self.metric != "time" or self.has_command or is_distributed

    def workload(self, name: str) -> Workload:
        return next(workload for workload in self.all_workloads if workload.name == name)

    def with_reserve(self, names: Collection[str]) -> BenchmarkOptions:
        """The options in which these workloads of the reserve count like the others."""
        joining = [workload for workload in self.reserve if workload.name in names]
        staying = tuple(workload for workload in self.reserve if workload not in joining)
        return replace(self, workloads=(*self.workloads, *joining), reserve=staying)

    def without_tensorflow(self) -> BenchmarkOptions:
        """The options without the workloads that need it, unless there would be none left."""

        def kept(workloads: tuple[Workload, ...]) -> tuple[Workload, ...]:
            return tuple(one for one in workloads if one.name not in TENSORFLOW_ONLY)

        workloads = kept(self.workloads) or self.workloads
        return replace(self, workloads=workloads, reserve=kept(self.reserve))

    def cases(self, workload: str) -> list[Case]:
        """A workload at the run's precision, after its control if it has one."""
        return cases_of(workload, self.precision)

    def cases_for(self, request: RoundRequest) -> list[Case]:
        given = [Case(request.workload, precision) for precision in request.precisions]
        return given or self.cases(request.workload)
