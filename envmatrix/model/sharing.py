"""What the workflows that use the registry return."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from envmatrix.model.registry import Caller, Pushed, Recommendation, Run, Version


@dataclass(frozen=True)
class LoggedIn:
    address: str
    caller: Caller
    is_server: bool  # a folder has no roles


@dataclass(frozen=True, kw_only=True)
class SharedPin:
    """A pin that was pushed, and what was done with it."""

    label: str  # of its file
    pushed: Pushed
    tags: tuple[str, ...]
    with_files: bool


@dataclass(frozen=True)
class Shared:
    """The result of `registry push`: a pin, a run, or both."""

    pin: SharedPin | None
    run: Run | None


@dataclass(frozen=True, kw_only=True)
class PulledPin:
    """The result of `registry pull`."""

    version: Version
    file: Path
    replaced: Path | None  # where the pin that was there is kept
    hazards: tuple[str, ...]  # what in it could run code


@dataclass(frozen=True)
class Recommended:
    """The result of `registry recommend`, with the host that it is for."""

    hardware: str
    driver: str | None
    recommendation: Recommendation
