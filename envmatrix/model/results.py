"""What the workflows return. Every form of a result, from JSON to HTML, is rendered from these."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Literal

from envmatrix.model.choices import Direction, Metric
from envmatrix.model.device import DeviceChange
from envmatrix.model.image import Image
from envmatrix.model.lock import Device
from envmatrix.model.measurement import Case, Failure, Gpu, Measurement, Runtime
from envmatrix.model.stack import StackSummary

Answer = Literal["regression", "fix", "none", "inconclusive"]
Kind = Literal[
    "slower",
    "faster",
    "fails",
    "fixed",
    "numerics",
    "cpu-fallback",
    "memory",
    "startup",
    "leak",
    "score",
]


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, which a single round cannot give."""

    value: float
    interval: tuple[float, float] | None
    rounds: int


@dataclass(frozen=True)
class Launches:
    """These count how often a case was launched in a stack, and how often it failed there."""

    failed: int
    total: int

    @classmethod
    def of(cls, measurements: Iterable[Measurement]) -> Launches:
        """A stack that could not be built was not launched."""
        outcomes = [m.failure for m in measurements if not (m.failure and m.failure.untried)]
        return cls(len([failure for failure in outcomes if failure]), len(outcomes))

    @property
    def passed(self) -> int:
        return self.total - self.failed

    @property
    def rate(self) -> float:
        return self.failed / self.total if self.total else 0.0

    @property
    def is_mixed(self) -> bool:
        return 0 < self.failed < self.total

    def __add__(self, other: Launches) -> Launches:
        return Launches(self.failed + other.failed, self.total + other.total)


@dataclass(frozen=True, kw_only=True)
class Timing:
    """A timing sums up one case in one stack, over all rounds."""

    stack: int
    case: Case
    latest: Measurement  # for what was loaded and computed
    amount: Estimate | None = None  # of the metric, in seconds or bytes where it has a unit
    speedup: Estimate | None = None  # over the fp32 control
    rounds: int = 0  # in which it was timed
    steps: int | None = None  # the most that one worker took
    failure: Failure | None = None
    launches: Launches | None = None
    nodes: tuple[str, ...] = ()
    drivers: tuple[str, ...] = ()  # as they were really seen
    host_ops: tuple[str, ...] | None = None  # the costly ops that ran on the CPU, in a GPU run


@dataclass(frozen=True)
class Upgrade:
    """An upgrade takes one case from one stack to a later one. The ratio is after over before."""

    case: Case
    before: int
    after: int
    kind: Kind | None = None  # None if nothing was found
    ratio: Estimate | None = None
    failure: Failure | None = None
    launches: tuple[Launches, Launches] | None = None  # before and after, if it is about failures


@dataclass(frozen=True)
class Cause:
    """A component that carries a change. A version is None where it is absent."""

    component: str
    before: str | None
    after: str | None
    share: float
    inseparable: tuple[str, ...] = ()  # could not be swapped apart from it
    only_with: tuple[str, ...] = ()  # other causes, without which it does nothing


@dataclass(frozen=True, kw_only=True)
class Remedy:
    """A remedy is a way round a finding that was measured, whether or not it works."""

    what: str
    stack: StackSummary
    precision: str
    works: bool
    ratio: Estimate | None = None  # over the last good stack
    step_time: Estimate | None = None  # the same for the step time, if that is not the metric
    failure: Failure | None = None
    edit: str | None = None  # what it takes in the user's code
    packages: tuple[str, ...] = ()  # what --with must add to its stack's name

    @property
    def is_pinnable(self) -> bool:
        """Whether its stack alone is enough, with no change to the user's code."""
        return self.works and not (self.edit or self.packages)


@dataclass(frozen=True)
class Share:
    """The seconds of a step that go to an op type or a phase."""

    name: str
    before: float
    after: float


@dataclass(frozen=True)
class Breakdown:
    """Two profiles of one workload: in two precisions, or in two stacks."""

    workload: str
    before: str
    after: str
    ops: tuple[Share, ...]  # the largest change first
    phases: tuple[Share, ...]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A finding is an upgrade that changed something, with its causes and remedies."""

    upgrade: Upgrade
    kind: Kind
    control: Estimate | None = None  # the same upgrade at fp32
    precision_specific: bool | None = None  # None if the control could not run
    gradual: bool = False  # spread over several releases, none of which is over the threshold
    recovered: int | None = None  # the first later stack that is as good as before
    causes: tuple[Cause, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    hybrids: int = 0
    breakdown: Breakdown | None = None
    device_changes: tuple[DeviceChange, ...] | None = None  # None if not known, and on a CPU


@dataclass(frozen=True)
class SideChange:
    """A side change is a large one in something that the search was not for. It is only a note."""

    what: Literal["startup", "warm-up", "host-leak", "gpu-leak", "loss"]
    case: Case
    before: int
    after: int
    _: KW_ONLY
    was: float  # in seconds, in bytes a step, or a loss
    now: float
    steps: int = 1  # over which it was seen


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Failures, and then the largest changes. Among equals, the earliest."""

    def size(finding: Finding) -> float:
        ratio = finding.upgrade.ratio
        return abs(math.log(ratio.value)) if ratio else math.inf

    return sorted(findings, key=size, reverse=True)


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """A verdict is what a search found, and what it ruled out. Stacks are given by number."""

    answer: Answer
    findings: tuple[Finding, ...]
    upgrades: tuple[Upgrade, ...]  # between neighbours, at every precision
    undecided: tuple[Upgrade, ...]
    asides: tuple[Upgrade, ...] = ()  # found, but in the control alone or in the other direction
    unconfirmed: tuple[Upgrade, ...] = ()  # seen on a shared GPU, but not with workers alone
    without_baseline: tuple[Case, ...] = ()  # never ran at the old end, so nothing is cleared
    side_changes: tuple[SideChange, ...] = ()
    ruled_out: float | None  # no cleared upgrade is beyond this ratio, at 95%
    last_good: int | None

    @property
    def best(self) -> int | None:
        """The stack to work in: the last good one, or the one with the fix."""
        if self.answer == "fix":
            return worst_first(self.findings)[0].upgrade.after
        return self.last_good


@dataclass(frozen=True, kw_only=True)
class Table:
    """The result of `run`, and the evidence under a verdict."""

    run: str
    folder: str
    device: Device
    gpu: Gpu | None
    precision: str
    metric: Metric
    workloads: tuple[str, ...]
    stacks: dict[int, StackSummary]  # in order
    timings: tuple[Timing, ...]
    rounds: int
    seconds: float
    notes: tuple[str, ...]
    # What a user would type to run each workload that is a program, without secrets.
    commands: dict[str, tuple[str, ...]] = field(default_factory=dict, compare=False)

    def timing(self, stack: int, case: Case) -> Timing | None:
        return self._timings.get((stack, case))

    @cached_property
    def _timings(self) -> dict[tuple[int, Case], Timing]:
        return {(timing.stack, timing.case): timing for timing in self.timings}

    @cached_property
    def tried(self) -> list[int]:
        """The stacks that gave a time or a failure."""
        return list(dict.fromkeys(timing.stack for timing in self.timings))

    @cached_property
    def unmeasured(self) -> list[int]:
        """The stacks that gave no time at all."""
        timed = {timing.stack for timing in self.timings if timing.amount}
        return [stack for stack in self.stacks if stack not in timed]


@dataclass(frozen=True)
class Exclusion:
    """An exclusion is a stack that was left out of a matrix or a range."""

    stack: StackSummary
    reason: str


@dataclass(frozen=True)
class MatrixStacks:
    """The result of `matrix`."""

    name: str
    stacks: tuple[StackSummary, ...]
    excluded: tuple[Exclusion, ...]


@dataclass(frozen=True, kw_only=True)
class Bisection:
    """The result of `bisect`."""

    verdict: Verdict
    table: Table
    find: Direction
    threshold: float
    excluded: tuple[Exclusion, ...] = ()
    is_cut_short: bool = False  # by the budget
    path: tuple[int, ...]  # the stacks of the search, without those that only narrowed a finding
    unmeasured: tuple[str, ...] = ()  # the names of the range's releases that were passed over


@dataclass(frozen=True, kw_only=True)
class Build:
    """The result of `build` for one stack."""

    stack: StackSummary
    device: Device
    python: str | None = None
    runtime: Runtime | None = None
    ptxas: str | None = None
    libdevice: str | None = None
    quirks: tuple[str, ...] = ()
    failure: Failure | None = None
    image: Image | None = None
    pushed: str | None = None  # by its digest
    pin: str | None = None  # the file that records that


@dataclass(frozen=True, kw_only=True)
class Stored:
    """A built environment or image, or a Python or CUDA that they share."""

    key: str
    label: str
    kind: str  # env, sif, image, python or cuda
    path: str
    last_used: float
    size: int = 0
    own_size: int = 0  # what no other entry shares


@dataclass(frozen=True)
class PastRun:
    """A past run is one whose folder is on this machine."""

    run: str
    command: str
    answer: str | None  # None if it never finished
    path: str


@dataclass(frozen=True)
class Inventory:
    """The result of `list`."""

    stored: tuple[Stored, ...]
    runs: tuple[PastRun, ...]
    size: int
    folder: str


@dataclass(frozen=True, kw_only=True)
class Collection:
    """The result of `gc`."""

    removed: tuple[Stored, ...]
    in_use: tuple[Stored, ...]
    freed: int
    size: int
    dry_run: bool
