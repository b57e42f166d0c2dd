"""What a registry holds. These are also the JSON of its routes: add fields, and change none."""

from __future__ import annotations

from dataclasses import dataclass, field
from string import ascii_lowercase

from envmatrix.model import versions
from envmatrix.model.choices import Role
from envmatrix.model.lock import digest
from envmatrix.model.stack import StackSummary

ROLES: tuple[Role, ...] = ("reader", "writer", "admin")


@dataclass(frozen=True)
class RecordedStack:
    """A registry stores and serves a stack in this form."""

    name: str
    framework: str | None = None
    version: str | None = None
    python: str | None = None
    cuda: str | None = None
    cudnn: str | None = None
    driver: str | None = None
    packages: dict[str, str | None] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def of(stack: StackSummary) -> RecordedStack:
        """For a stack of a run's record, whose secrets are masked already."""
        return RecordedStack(
            name=stack.name,
            framework=stack.framework,
            version=stack.version,
            python=stack.python,
            cuda=stack.cuda,
            cudnn=stack.cudnn,
            driver=stack.driver,
            packages=dict(stack.packages),
            env=dict(stack.variables),
        )

    @property
    def components(self) -> dict[str, str]:
        own = {"python": self.python, "cuda": self.cuda, "cudnn": self.cudnn, "driver": self.driver}
        every = {**self.packages, **self.env, **own, self.framework or "": self.version}
        return {name: version for name, version in every.items() if name and version}


def fingerprint(stack: RecordedStack) -> str:
    """What a pin shares with a measurement of the same stack, on whichever host and device."""
    return digest(sorted(pair for pair in stack.components.items() if pair[0] != "driver"))


def title(stack: RecordedStack) -> str:
    parts = {stack.framework: stack.version, "CUDA": stack.cuda, "cuDNN": stack.cudnn}
    named = [f"{name} {version}" for name, version in parts.items() if name and version]
    return ", ".join(named if stack.framework else [f"Python {stack.python}", *named])


@dataclass(frozen=True)
class Caller:
    user: str
    role: Role
    groups: tuple[str, ...] | None = None  # None for all


@dataclass(frozen=True)
class Member:
    """A file that is kept for a version, under the name that it would have in a bundle."""

    name: str
    sha256: str
    size: int


@dataclass(frozen=True)
class Push:
    pin: str
    note: str = ""
    files: tuple[Member, ...] = ()  # each uploaded beforehand


@dataclass(frozen=True)
class Version:
    name: str  # group/name
    number: int
    content: str  # the hash of what its pin says
    user: str
    time: str
    stack: RecordedStack
    note: str = ""
    minimum_driver: str | None = None
    images: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()  # as they stand now

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.number}"


@dataclass(frozen=True)
class Pushed:
    version: Version
    is_new: bool


@dataclass(frozen=True)
class Pulled:
    version: Version
    pin: str


@dataclass(frozen=True)
class VersionPage:
    versions: tuple[Version, ...]
    next: str | None = None  # to pass as `after`


@dataclass(frozen=True)
class Move:
    tag: str
    number: int | None  # None once it points nowhere
    user: str
    time: str
    is_undo: bool = False


@dataclass(frozen=True)
class Result:
    """One workload's speed-up in one stack, from a run or from a pin's evidence."""

    fingerprint: str
    title: str
    hardware: str
    driver: str | None
    workload: str
    precision: str
    rounds: int
    speedup: float | None = None  # None if it failed
    low: float | None = None
    high: float | None = None
    run: str | None = None

    @property
    def key(self) -> str:
        """The same for a run's result and for the evidence that a pin took from it."""
        figures = [f"{value:.3g}" for value in (self.speedup, self.low, self.high) if value]
        return digest(
            self.fingerprint, self.hardware, self.driver, self.workload, figures or self.run
        )


@dataclass(frozen=True)
class Tally:
    """All results of one stack on one GPU model and driver. Means are geometric."""

    fingerprint: str
    title: str
    hardware: str
    driver: str | None
    results: int
    rounds: int
    failures: int
    speedup: float | None
    low: float | None


@dataclass(frozen=True)
class Run:
    id: str
    group: str
    user: str
    time: str
    answer: str
    hardware: str
    driver: str | None = None
    verdict: str | None = None


@dataclass(frozen=True)
class RunPage:
    runs: tuple[Run, ...]
    next: str | None = None


@dataclass(frozen=True)
class Flagging:
    """`target` is a version, as in vision/baseline@3, or a release, as in keras=3.6.0."""

    target: str
    reason: str
    use: str | None = None
    run: str | None = None


@dataclass(frozen=True)
class Flag:
    id: int
    target: str
    reason: str
    user: str
    time: str
    use: str | None = None
    run: str | None = None
    hardware: str | None = None  # that the run was on
    fingerprint: str | None = None  # of a version

    def hits(self, stack: RecordedStack) -> bool:
        if self.fingerprint:
            return self.fingerprint == fingerprint(stack)
        # A way out may keep the release, as legacy Keras does.
        head, *settings = (self.use or "").split(",")
        release = f"{stack.framework}={head.lstrip(ascii_lowercase)}"
        is_remedied = settings and all(_has(stack, setting) for setting in (release, *settings))
        return _has(stack, self.target) and not is_remedied


def _has(stack: RecordedStack, setting: str) -> bool:
    component, _, wanted = setting.partition("=")
    found = stack.components.get(component, "")
    return found == wanted or (versions.is_dotted(wanted) and versions.matches(wanted, found))


@dataclass(frozen=True)
class Details:
    version: Version
    history: tuple[Version, ...]  # the latest first
    moves: tuple[Move, ...]
    results: tuple[Result, ...]
    flags: tuple[Flag, ...]
    files: tuple[Member, ...]


@dataclass(frozen=True)
class Recommendation:
    version: Version | None
    evidence: tuple[Tally, ...] = ()  # one for each driver
    passed_over: dict[str, str] = field(default_factory=dict)  # with the reasons


@dataclass(frozen=True)
class Event:
    """An entry of the audit log."""

    time: str
    user: str
    action: str
    subject: str


@dataclass(frozen=True)
class EventPage:
    events: tuple[Event, ...]  # the latest first
    next: str | None = None


@dataclass(frozen=True)
class Cleaned:
    files: int
    size: int
