"""How a run measures."""

from __future__ import annotations

from dataclasses import dataclass

from envmatrix.analysis.timings import cases_of
from envmatrix.model.measurement import Case, Metric, RoundRequest, Workload


@dataclass(frozen=True)
class BenchmarkOptions:
    workloads: tuple[Workload, ...]
    precision: str = "fp16"
    threads: int | None = None
    timeout: float = 300
    metric: Metric = "time"
    batch_size: int | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(workload.name for workload in self.workloads)

    @property
    def needs_solitude(self) -> bool:
        return self.metric == "memory" or any(workload.command for workload in self.workloads)

    def workload(self, name: str) -> Workload:
        return next(workload for workload in self.workloads if workload.name == name)

    def cases(self, request: RoundRequest) -> list[Case]:
        given = [Case(request.workload, precision) for precision in request.precisions]
        return given or cases_of(request.workload, self.precision)
