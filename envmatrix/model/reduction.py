"""A reduction: the finding that it starts from, and what it comes to."""

from __future__ import annotations

from dataclasses import dataclass

from envmatrix.model.choices import BackendName, Metric
from envmatrix.model.image import ContainerOptions
from envmatrix.model.lock import Device, Lock
from envmatrix.model.measurement import Failure, Host, Workload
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
class Change:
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


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A subject is a finding, with all that it takes to see it again once its run has ended."""

    change: Change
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
