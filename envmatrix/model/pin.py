"""Pins, and what the commands on pins return."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from typing import Literal

from envmatrix.model.image import Image
from envmatrix.model.lock import Device, PortableLock
from envmatrix.model.measurement import Command, Failure, Host
from envmatrix.model.results import Cause, Estimate, Table
from envmatrix.model.stack import StackSummary

DEFAULT_PIN = "envmatrix.lock"


@dataclass(frozen=True, kw_only=True)
class Gain:
    """One workload's speed-up over fp32."""

    workload: str
    speedup: float
    low: float
    high: float
    rounds: int
    file: str | None = None
    sha256: str | None = None  # of that file


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """A baseline is a pin's evidence: what was measured, and all it takes to measure it again."""

    date: datetime.date
    device: Device
    precision: Literal["fp16", "bf16"]
    host: Host
    results: tuple[Gain, ...]
    folder: str = "."  # the working folder
    threads: int | None = None
    command: Command | None = None
    cuda: str | None = None  # as loaded
    cudnn: str | None = None
    before_update: bool = False  # the pin has changed since
    batch_size: int | None = None


@dataclass(frozen=True)
class Pin:
    """A pin is a lock saved as a file, with the evidence that it was good."""

    lock: PortableLock
    baseline: Baseline | None = None
    from_host: tuple[str, ...] = ()  # variables whose values a pin may not hold


@dataclass(frozen=True)
class Change:
    """A component's versions: None where it is absent, and empty where it is not known."""

    component: str
    before: str | None
    after: str | None
    matters: str | None = None  # what it has to do with speed


@dataclass(frozen=True)
class Comparison:
    """The result of `diff`."""

    before: StackSummary
    after: StackSummary
    changes: tuple[Change, ...]


@dataclass(frozen=True, kw_only=True)
class Pinned:
    """The result of `pin`."""

    file: str
    pin: Pin
    changes: tuple[Change, ...] | None  # from the pin that was there
    kept: str | None  # where that one is now
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Drift:
    """One way in which an environment is not its lock."""

    kind: Literal["added", "removed", "changed", "edited"]
    name: str
    pinned: str | None = None
    found: str | None = None
    files: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Verification:
    """The result of `verify`."""

    stack: StackSummary
    environment: str
    drift: tuple[Drift, ...]
    files: int  # how many were hashed
    is_ours: bool  # `sync` can repair it
    folder: str | None = None  # for `sync --into`
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Synced:
    """The result of `sync`."""

    stack: StackSummary
    device: Device
    python: str
    folder: str | None  # None in the cache
    repaired: tuple[Drift, ...]
    notes: tuple[str, ...]
    pin: str | None  # its file, unless it came in a bundle
    image: Image | None


Holding = Literal["holds", "lost", "inconclusive"]


@dataclass(frozen=True)
class Recheck:
    """A recheck is a pinned speed-up that was measured again."""

    gain: Gain
    state: Holding
    speedup: Estimate | None
    failure: Failure | None


@dataclass(frozen=True, kw_only=True)
class Checked:
    """The result of `check`."""

    verdict: Holding | Literal["not-applicable"]
    stack: StackSummary
    baseline: Baseline
    host: Host
    host_changes: tuple[Change, ...]
    rechecks: tuple[Recheck, ...] = ()
    table: Table | None = None
    notes: tuple[str, ...] = ()
    is_own_stack: bool = True  # the pin's own, so that only the host can have changed

    @property
    def all_notes(self) -> tuple[str, ...]:
        return (*self.notes, *self.table.notes) if self.table else self.notes

    @property
    def causes(self) -> tuple[Cause, ...]:
        """A new driver is to blame for a lost speed-up, as far as nothing else changed with it."""
        if self.verdict != "lost" or not self.is_own_stack or self.baseline.before_update:
            return ()
        changed = {change.component: change for change in self.host_changes}
        driver = changed.pop("driver", None)
        if not driver:
            return ()
        return (Cause("driver", driver.before, driver.after, 1.0, inseparable=tuple(changed)),)


@dataclass(frozen=True, kw_only=True)
class Exported:
    """The result of `export` to a file."""

    stack: StackSummary
    form: str
    file: str
    size: int
    use: str  # the command that installs it
