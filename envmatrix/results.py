"""The types of what the Python API returns and `--json` prints. What is not known is None.

Later releases may add keys, and keep these.
"""

from typing import Any, Literal

from typing_extensions import NotRequired, TypedDict

_Interval = list[float] | None  # 95%: its low end and its high end
Precision = Literal["fp16", "bf16", "fp32"] | None  # None for a command that reads none
_Device = Literal["cpu", "gpu"]
_Metric = Literal["time", "memory", "startup", "leak", "score"]


class CondaPackage(TypedDict):
    version: str | None
    build: str | None


class Stack(TypedDict):
    name: str
    framework: str | None
    version: str | None
    python: str | None
    cuda: str | None
    cudnn: str | None
    driver: str | None
    packages: dict[str, str | None]
    conda_packages: dict[str, CondaPackage]
    env: dict[str, str]
    checksum: str | None


class Excluded(Stack):
    reason: str


class Failure(TypedDict):
    kind: str
    reason: str
    log: str | None


class Launches(TypedDict):
    failed: int
    total: int


class LaunchesAround(TypedDict):
    """How often a workload failed on each side of an upgrade."""

    before: Launches
    after: Launches


class Gpu(TypedDict):
    name: str
    capability: str
    driver: str | None


class Loaded(TypedDict):
    """What a worker really had in its memory."""

    device: _Device
    gpu: str | None
    framework: str | None
    cuda: str | None
    cudnn: str | None
    driver: str | None
    libraries: list[str]
    foreign: list[str]


class Result(TypedDict):
    """One workload at one precision in one stack."""

    stack: str
    workload: str
    precision: Precision
    seconds: NotRequired[float | None]
    is_wall_time: NotRequired[bool]
    peak_bytes: NotRequired[float | None]
    startup_seconds: NotRequired[float | None]
    leak_bytes: NotRequired[float | None]
    score: NotRequired[float | None]
    interval: _Interval
    speedup: float | None
    speedup_interval: _Interval
    rounds: int
    steps: NotRequired[int | None]
    warmup_seconds: float | None
    device: _Device | None
    dtype: str | None
    loss_finite: bool | None
    xla: bool | None
    tf32: bool | None
    driver: str | None
    nodes: list[str]
    loaded: Loaded | None
    failure: Failure | None
    launches: NotRequired[Launches | None]
    host_ops: NotRequired[list[str] | None]


class Run(TypedDict):
    """The result of `run`."""

    format: Literal[1]
    answer: str
    run: str
    device: _Device
    gpu: Gpu | None
    precision: Precision
    metric: _Metric
    workloads: list[str]
    rounds: int
    seconds: float
    stacks: list[Stack]
    results: list[Result]
    notes: list[str]


class _Ratio(TypedDict):
    workload: str
    precision: Precision
    ratio: float | None
    interval: _Interval
    rounds: int
    launches: NotRequired[LaunchesAround | None]


class Step(_Ratio):
    """An upgrade from one stack to a later one, by name. The ratio is after over before."""

    before: str
    after: str


Cause = TypedDict(
    "Cause",
    {
        "component": str,
        "before": str | None,
        "after": str | None,
        "share": float,
        "with": list[str],
        "only_with": list[str],
    },
)


class Remedy(TypedDict):
    what: str
    works: bool
    stack: Stack
    precision: Precision
    ratio: float | None
    interval: _Interval
    time_ratio: NotRequired[float | None]
    time_interval: NotRequired[_Interval]
    failure: Failure | None
    edit: str | None
    command: str | None


class Share(TypedDict):
    """The seconds of a step that go to an op type or a phase."""

    name: str
    before: float
    after: float


class Ops(TypedDict):
    """Two profiles of one workload: in two stacks, or at two precisions."""

    workload: str
    before: str
    after: str
    ops: list[Share]
    phases: list[Share]


class DeviceChange(TypedDict):
    """One thing that a step does differently on the GPU after an upgrade."""

    kind: Literal[
        "moved-to-cpu",
        "moved-to-gpu",
        "left-cudnn",
        "joined-cudnn",
        "left-tensor-cores",
        "joined-tensor-cores",
        "left-xla",
        "joined-xla",
        "more-kernels",
        "fewer-kernels",
        "more-ops",
        "fewer-ops",
    ]
    ops: list[str]
    work: str | None
    before: int | None
    after: int | None
    text: str


class Finding(_Ratio):
    kind: Literal[
        "slower",
        "memory",
        "fails",
        "numerics",
        "cpu-fallback",
        "faster",
        "fixed",
        "startup",
        "leak",
        "score",
    ]
    before: Stack
    after: Stack
    precision_specific: bool | None
    control_ratio: float | None
    control_interval: _Interval
    gradual: bool
    until: Stack | None
    failure: Failure | None
    causes: list[Cause]
    hybrids: int
    ops: Ops | None
    device_changes: NotRequired[list[DeviceChange] | None]
    remedies: list[Remedy]


class Bisection(Run):
    """The result of `bisect`."""

    verdict: Literal["regression", "fix", "none", "inconclusive"]
    find: Literal["regression", "fix"]
    threshold: float
    findings: list[Finding]
    last_good: Stack | None
    ruled_out: float | None
    steps: list[Step]
    undecided: list[Step]
    excluded: list[Excluded]
    unmeasured: NotRequired[list[str]]


class Host(TypedDict):
    cpu: str
    cores: int
    kernel: str
    libc: str
    gpu: str | None
    driver: str | None


class Gain(TypedDict):
    workload: str
    speedup: float | None  # None for a workload that has no fp32 control
    interval: _Interval
    rounds: int


class Evidence(TypedDict):
    date: str
    device: _Device
    precision: Precision
    metric: NotRequired[_Metric]
    host: Host
    before_update: bool
    results: list[Gain]


class Change(TypedDict):
    component: str
    before: str | None
    after: str | None
    matters: str | None


class Pinned(TypedDict):
    """The result of `pin`."""

    format: Literal[1]
    file: str
    stack: Stack
    minimum_driver: str | None
    evidence: Evidence | None
    changes: list[Change] | None
    replaced: str | None
    notes: list[str]


class Drift(TypedDict):
    kind: Literal["added", "removed", "changed", "edited"]
    name: str
    pinned: str | None
    found: str | None
    files: list[str]


class Synced(TypedDict):
    """The result of `sync`."""

    format: Literal[1]
    stack: Stack
    device: _Device
    python: str
    folder: str | None
    image: str | None
    repaired: list[Drift]
    notes: list[str]


class Recheck(TypedDict):
    workload: str
    verdict: Literal["holds", "lost", "inconclusive"]
    pinned: float | None
    speedup: float | None
    interval: _Interval
    ratio: NotRequired[float | None]  # over the earlier stack
    ratio_interval: NotRequired[_Interval]
    failure: Failure | None


class Checked(TypedDict):
    """The result of `check`."""

    format: Literal[1]
    verdict: Literal["holds", "lost", "inconclusive", "not-applicable"]
    answer: str
    stack: Stack
    earlier: NotRequired[Stack | None]
    evidence: Evidence
    host: Host
    host_changes: list[Change]
    causes: list[Cause]
    checks: list[Recheck]
    run: str | None
    notes: list[str]


class EarlierFinding(TypedDict):
    """What a pin keeps of the finding behind a hold. These are keys of a `Finding`."""

    kind: str
    workload: str
    precision: Precision
    ratio: float | None
    interval: _Interval
    rounds: int
    causes: list[Cause]


class Held(TypedDict):
    component: str
    before: str | None  # the last good release, at which it is held
    after: str  # the first bad one
    newest_bad: str
    date: str
    reason: str
    finding: Finding | EarlierFinding


class Fixed(TypedDict):
    component: str
    before: str | None
    after: str | None
    reason: str  # for which it was held


class PassedOver(TypedDict):
    component: str
    version: str
    reason: str


class Upgraded(TypedDict):
    """The result of `upgrade`. Unless nothing was new, it has the keys of a `Bisection` too."""

    format: Literal[1]
    outcome: Literal["moved", "unmoved", "inconclusive"]
    answer: str
    file: str
    written: bool
    stack: Stack
    moved: list[Change]
    held: list[Held]
    fixed: list[Fixed]
    passed_over: list[PassedOver]
    hybrids: int
    pushed: str | None
    flagged: list[str]
    notes: list[str]


class Reduced(TypedDict):
    """The result of `reduce`."""

    format: Literal[1]
    answer: str
    run: str
    folder: str
    files: list[str]
    verified: bool
    culprit: str | None
    optimizer: str | None
    share: float | None
    kind: str
    good: Stack
    bad: Stack
    ratio: float | None
    interval: _Interval
    failure: Failure | None
    whole_workload: bool
    seconds: float
    notes: list[str]


class Problem(TypedDict):
    id: str
    severity: Literal["fault", "hint"]
    evidence: str
    remedy: str
    workload: str | None


class NotRun(TypedDict):
    id: str
    workload: str | None
    reason: str


class Passed(TypedDict):
    id: str
    workload: str | None
    evidence: str | None


class Harmless(TypedDict):
    line: str
    meaning: str
    count: int


class Diagnosis(TypedDict):
    """The result of `doctor`. Unless it is of a log, it has the keys of a `Run` too."""

    format: Literal[1]
    answer: str
    stack: Stack | None
    findings: list[Problem]
    not_run: list[NotRun]
    passed: list[Passed]
    harmless: list[Harmless]
    ops: list[Ops]


class TriedGpu(Gpu):
    kind: Literal["card", "MIG instance"]
    free_memory: int
    total_memory: int | None
    exclusive: bool
    cuda: str | None  # the newest that its driver supports


class Trial(TypedDict):
    name: str
    title: str
    command: str
    outcome: Literal["passed", "failed", "unfinished"]
    problems: list[str]
    seconds: float
    exit_code: int | None
    output: dict[str, str]
    result: dict[str, Any] | None  # what its command printed


class Selftest(TypedDict):
    """The result of `selftest`."""

    format: Literal[1]
    answer: str
    ok: bool
    envmatrix: str
    stack: str
    python: str
    frameworks: dict[str, str]
    device: _Device
    gpu: TriedGpu | None
    host: Host
    env: dict[str, str]
    seconds: float
    notes: list[str]
    trials: list[Trial]
