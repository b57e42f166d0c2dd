"""A reduction: the finding that it starts from, and what it comes to."""

from __future__ import annotations

from dataclasses import dataclass

from envmatrix.model.choices import BackendName, Metric
from envmatrix.model.image import ContainerOptions
from envmatrix.model.lock import Device, Lock
from envmatrix.model.measurement import Failure, Host, Workload
from envmatrix.model.recording import Fragment
from envmatrix.model.results import Cause, Estimate, Kind


@dataclass(frozen=True, kw_only=True)
class Setting:
    """A setting is where and how a run measured. Its fields are a stored format."""

    host: Host
    device: Device
    backend: BackendName
    containers: ContainerOptions
    folder: str  # the working folder
    metric: Metric
    threshold: float
    timeout: float
    threads: int | None = None
    batch_size: int | None = None


@dataclass(frozen=True, kw_only=True)
class ObservedChange:
    """A change is what a finding showed of one workload. Its fields are a stored format."""

    kind: Kind
    workload: Workload
    precision: str
    ratio: Estimate | None = None  # after over before
    seconds: float | None = None  # by which a step differs between the two stacks
    failure: Failure | None = None
    causes: tuple[Cause, ...] = ()

    @property
    def is_fix(self) -> bool:
        return self.kind in ("faster", "fixed")

    def lost_seconds(self, good_step: float | None) -> float | None:
        """What a step loses in the bad stack, if it takes so long in the good one today.

        The run's own seconds are only a stand-in, as the machine may have been far busier then.
        """
        if not (good_step and self.ratio):
            return self.seconds
        return good_step * (max(self.ratio.value, 1 / self.ratio.value) - 1)


@dataclass(frozen=True, kw_only=True)
class ReductionSubject:
    """A subject is a finding, with all that it takes to see it again once its run has ended."""

    change: ObservedChange
    setting: Setting
    before: Lock
    after: Lock

    @property
    def good(self) -> Lock:
        """The stack that works, or is the faster. For a fix, that is the later one."""
        return self.after if self.change.is_fix else self.before

    @property
    def bad(self) -> Lock:
        return self.before if self.change.is_fix else self.after


@dataclass(frozen=True, kw_only=True)
class Suspect:
    """A suspect is a fragment that shows a change when it is replayed."""

    fragment: Fragment
    share: float | None = None  # of a change in time, which all the step's calls like it carry
    occurrences: int = 1  # how many such calls a step has
    error: Failure | None = None  # that it fails with


@dataclass(frozen=True, kw_only=True)
class ScriptVerification:
    """A verification is what a reproducer did as a plain script, in fresh processes."""

    is_shown: bool  # it shows the change
    launches: int  # in each stack
    ratio: Estimate | None = None  # the bad stack's time over the good one's
    good_seconds: Estimate | None = None
    bad_seconds: Estimate | None = None
    failure: Failure | None = None  # in the bad stack
    traceback: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReportedSide:
    """A side is the good stack or the bad one, as a stranger would install it."""

    lock: Lock
    packages: dict[str, str]  # the versions of those that the reproducer needs
    commit: str | None = None


@dataclass(frozen=True, kw_only=True)
class Reduction:
    """The result of `reduce`."""

    run: str
    folder: str
    change: ObservedChange
    host: Host
    device: Device
    good: ReportedSide
    bad: ReportedSide
    script: str | None = None  # the text of repro.py
    suspect: Suspect | None = None  # None if nothing smaller than the workload shows the change
    verification: ScriptVerification | None = None
    workload_files: tuple[str, ...] = ()  # of the user's own code, which they have agreed to show
    files: tuple[str, ...] = ()
    calls: int = 0  # that the recorded step has
    replays: int = 0
    seconds: float = 0.0
    notes: tuple[str, ...] = ()

    @property
    def is_verified(self) -> bool:
        return self.verification is not None and self.verification.is_shown
