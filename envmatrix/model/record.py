"""A finished run, read back from its JSON document: all that a report or a registry needs."""

from __future__ import annotations

from dataclasses import dataclass, field

from envmatrix.model.measurement import Host
from envmatrix.model.results import Breakdown


@dataclass(frozen=True)
class RecordedStack:
    name: str
    framework: str | None = None
    version: str | None = None
    python: str | None = None
    cuda: str | None = None
    cudnn: str | None = None
    driver: str | None = None
    packages: dict[str, str | None] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)

    @property
    def components(self) -> dict[str, str]:
        own = {"python": self.python, "cuda": self.cuda, "cudnn": self.cudnn, "driver": self.driver}
        every = {**self.packages, **self.env, **own, self.framework or "": self.version}
        return {name: version for name, version in every.items() if name and version}


@dataclass(frozen=True)
class RecordedFailure:
    kind: str
    reason: str


@dataclass(frozen=True)
class RecordedResult:
    stack: str
    workload: str
    precision: str | None = None
    seconds: float | None = None
    peak_bytes: float | None = None
    interval: tuple[float, ...] | None = None
    speedup: float | None = None
    speedup_interval: tuple[float, ...] | None = None
    rounds: int = 0
    failure: RecordedFailure | None = None
    driver: str | None = None

    @property
    def amount(self) -> float | None:
        return self.seconds or self.peak_bytes


@dataclass(frozen=True)
class RecordedCause:
    component: str
    before: str | None = None
    after: str | None = None
    share: float = 1
    with_: tuple[str, ...] = ()
    only_with: tuple[str, ...] = ()


@dataclass(frozen=True)
class RecordedRemedy:
    what: str
    works: bool
    stack: RecordedStack
    ratio: float | None = None
    interval: tuple[float, ...] | None = None
    edit: str | None = None


@dataclass(frozen=True)
class RecordedFinding:
    """A bisect's has a `kind` and two stacks. A diagnosis's has an `id`."""

    workload: str | None = None
    kind: str | None = None
    before: RecordedStack | None = None
    after: RecordedStack | None = None
    until: RecordedStack | None = None
    ratio: float | None = None
    interval: tuple[float, ...] | None = None
    control_ratio: float | None = None
    control_interval: tuple[float, ...] | None = None
    failure: RecordedFailure | None = None
    causes: tuple[RecordedCause, ...] = ()
    remedies: tuple[RecordedRemedy, ...] = ()
    ops: Breakdown | None = None
    id: str | None = None
    severity: str | None = None
    evidence: str | None = None
    remedy: str | None = None


@dataclass(frozen=True)
class RecordedGap:
    id: str
    reason: str


@dataclass(frozen=True)
class Record:
    run: str
    command: str
    answer: str
    stacks: tuple[RecordedStack, ...]
    results: tuple[RecordedResult, ...]
    host: Host | None = None
    date: str | None = None
    precision: str | None = None
    metric: str = "time"
    rounds: int = 0
    verdict: str | None = None
    last_good: RecordedStack | None = None
    findings: tuple[RecordedFinding, ...] = ()
    ops: tuple[Breakdown, ...] = ()
    not_run: tuple[RecordedGap, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def workloads(self) -> list[str]:
        return list(dict.fromkeys(result.workload for result in self.results))
