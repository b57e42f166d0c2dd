"""What a registry holds. These classes are a format.

Their fields are the keys of the routes' JSON, and of what a folder, a database and a backup store.
So a field may be added with a default, and is never renamed or removed.
"""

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
            packages={**_conda_components(stack), **dict(stack.packages)},
            env=dict(stack.variables),
        )

    @property
    def components(self) -> dict[str, str]:
        own = {"python": self.python, "cuda": self.cuda, "cudnn": self.cudnn, "driver": self.driver}
        every = {**self.packages, **self.env, **own, self.framework or "": self.version}
        return {name: version for name, version in every.items() if name and version}


def _conda_components(stack: StackSummary) -> dict[str, str]:
    """A flag on keras 3.6.0 holds for conda's too, and another build makes another stack."""
    found = {package.name: package.version for package in stack.conda_packages}
    return found | {f"conda::{package.name}": package.build for package in stack.conda_packages}


def fingerprint(stack: RecordedStack) -> str:
    """A hash that a pin shares with each measurement of the same stack, on any host and device."""
    return digest(sorted(pair for pair in stack.components.items() if pair[0] != "driver"))


def title(stack: RecordedStack) -> str:
    """A stack in a few words: tensorflow 2.10.1, CUDA 11.2.2, cuDNN 8.1.0.77."""
    parts = {stack.framework: stack.version, "CUDA": stack.cuda, "cuDNN": stack.cudnn}
    named = [f"{name} {version}" for name, version in parts.items() if name and version]
    return ", ".join(named if stack.framework else [f"Python {stack.python}", *named])


@dataclass(frozen=True)
class Caller:
    """The caller is the user behind a request, with the rights that its token gives."""

    user: str
    role: Role
    groups: tuple[str, ...] | None = None  # None for all


@dataclass(frozen=True)
class Member:
    """A member is a file that is kept for a version, named as it would be in a bundle."""

    name: str
    sha256: str
    size: int


@dataclass(frozen=True)
class Push:
    """A push offers the text of a pin as the next version of a name."""

    pin: str
    note: str = ""
    files: tuple[Member, ...] = ()  # each uploaded beforehand


@dataclass(frozen=True, kw_only=True)
class Version:
    """A version is one pin under a name. It never changes, but for the tags that point at it."""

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
    """The answer to a push: a new version, or the one that had this content already."""

    version: Version
    is_new: bool


@dataclass(frozen=True)
class Pulled:
    """The answer to a pull: a version, and the text of its pin."""

    version: Version
    pin: str


@dataclass(frozen=True)
class VersionPage:
    versions: tuple[Version, ...]
    next: str | None = None  # to pass as `after`


@dataclass(frozen=True)
class Move:
    """A move points a tag at a version. A tag's moves are all that is stored of it."""

    tag: str
    number: int | None  # None once it points nowhere
    user: str
    time: str
    is_undo: bool = False


@dataclass(frozen=True, kw_only=True)
class Result:
    """A result is one workload's speed-up in one stack, from a run or from a pin's evidence."""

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
        """A hash that a run's result shares with the evidence that a pin took from it."""
        figures = [f"{value:.3g}" for value in (self.speedup, self.low, self.high) if value]
        return digest(
            self.fingerprint, self.hardware, self.driver, self.workload, figures or self.run
        )


@dataclass(frozen=True, kw_only=True)
class Tally:
    """A tally sums up one stack's results on one GPU model and driver. Means are geometric."""

    fingerprint: str
    title: str
    hardware: str
    driver: str | None
    results: int
    rounds: int
    failures: int
    speedup: float | None
    low: float | None


@dataclass(frozen=True, kw_only=True)
class Run:
    """A run that was pushed is listed with these facts, and keeps its whole document apart."""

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
    """This asks for a flag on a version, as in vision/baseline@3, or a release: keras=3.6.0."""

    target: str
    reason: str
    use: str | None = None
    run: str | None = None


@dataclass(frozen=True, kw_only=True)
class Flag:
    """A flag warns everyone who uses a version or a release that it is known to be bad."""

    id: int
    target: str
    reason: str
    user: str
    time: str
    use: str | None = None  # a stack to use instead
    run: str | None = None  # the id of the run that shows the fault
    hardware: str | None = None  # that the run was on
    fingerprint: str | None = None  # of the stack, if the target is a version

    def hits(self, stack: RecordedStack) -> bool:
        """Whether the flag applies to a stack."""
        if self.fingerprint:
            return self.fingerprint == fingerprint(stack)
        return _has(stack, self.target) and not self._is_remedied_in(stack)

    def _is_remedied_in(self, stack: RecordedStack) -> bool:
        """A remedy may keep the flagged release and add settings, as legacy Keras does."""
        head, *settings = (self.use or "").split(",")
        if not settings:
            return False
        release = f"{stack.framework}={head.lstrip(ascii_lowercase)}"
        return all(_has(stack, setting) for setting in (release, *settings))


def _has(stack: RecordedStack, setting: str) -> bool:
    component, _, wanted = setting.partition("=")
    found = stack.components.get(component, "")
    is_same = wanted in (found, versions.exact(found))
    return is_same or (versions.is_dotted(wanted) and versions.matches(wanted, found))


@dataclass(frozen=True, kw_only=True)
class Details:
    """The details of a version are what `registry show` prints."""

    version: Version
    history: tuple[Version, ...]  # the latest first
    moves: tuple[Move, ...]
    results: tuple[Result, ...]
    flags: tuple[Flag, ...]
    files: tuple[Member, ...]


@dataclass(frozen=True)
class Recommendation:
    """A recommendation names the version with the best evidence on a GPU, if any is fit."""

    version: Version | None
    evidence: tuple[Tally, ...] = ()  # one for each driver
    passed_over: dict[str, str] = field(default_factory=dict)  # with the reasons


@dataclass(frozen=True)
class Event:
    """An event is one entry of the audit log."""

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
    """This counts the files that `registry clean` removed, and their bytes."""

    files: int
    size: int
