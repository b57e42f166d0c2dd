"""The result of `upgrade`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from envmatrix.model.pin import Change, Hold
from envmatrix.model.registry import Flag
from envmatrix.model.results import Bisection, Finding
from envmatrix.model.sharing import Shared
from envmatrix.model.stack import StackSummary

NEXT_TAG = "next"


@dataclass(frozen=True)
class Held:
    """A hold, with the finding behind it if that is from this run."""

    hold: Hold
    finding: Finding | None = None


@dataclass(frozen=True)
class PassedOver:
    """A release that was not even measured: the host cannot run it, or the lab has flagged it."""

    component: str
    version: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Upgraded:
    """The result of `upgrade`. With nothing new, nothing is `measured`."""

    outcome: Literal["moved", "unmoved", "inconclusive"]
    file: str
    stack: StackSummary  # as the pin has it now, or would but for a dry run
    is_written: bool = False
    moved: tuple[Change, ...] = ()
    held: tuple[Held, ...] = ()
    fixed: tuple[Hold, ...] = ()  # the holds that a newer release has ended
    waiting: tuple[Change, ...] = ()  # from the version taken, to the one that a hold rules out
    passed_over: tuple[PassedOver, ...] = ()
    measured: Bisection | None = None
    unexplained: Finding | None = None  # no package could be shown to cause it
    hybrids: int = 0
    shared: Shared | None = None
    flags: tuple[Flag, ...] = ()  # that this run raised
    notes: tuple[str, ...] = ()
