"""What a registry's records add up to. None of this is stored."""

from __future__ import annotations

from dataclasses import dataclass

from envmatrix.model.pin import Change
from envmatrix.model.record import HeldRelease
from envmatrix.model.registry import Flag, FlagHits, Recommendation, Result, Run, Tally


@dataclass(frozen=True, kw_only=True)
class MeasuredStack:
    """A measured stack has results, whether or not anyone has pinned it."""

    title: str
    reference: str | None = None  # of the version that stands for all its copies
    tags: tuple[str, ...] = ()  # that version's
    minimum_driver: str | None = None
    flags: tuple[Flag, ...] = ()
    tallies: tuple[Tally, ...]  # one for each GPU model and driver


@dataclass(frozen=True)
class RankedStack:
    """A ranked stack comes with its evidence on one model of GPU."""

    stack: MeasuredStack
    evidence: tuple[Tally, ...]  # one for each driver
    objection: str | None  # why it cannot be recommended


@dataclass(frozen=True)
class GpuAdvice:
    """This is the recommendation for one model of GPU, under any of these drivers."""

    hardware: str
    drivers: tuple[str, ...]  # none for a CPU
    recommendation: Recommendation


@dataclass(frozen=True)
class TrendPoint:
    """A point is one result of the version with this number."""

    number: int
    result: Result


@dataclass(frozen=True)
class Trend:
    """A trend holds the results of one name's versions on one model of GPU, oldest first."""

    hardware: str
    points: tuple[TrendPoint, ...]


@dataclass(frozen=True, kw_only=True)
class PushedUpgrade:
    """This is what an `upgrade --push` found."""

    run: Run
    moved: tuple[Change, ...]
    held: tuple[HeldRelease, ...]
    reference: str | None  # of the version that pins its outcome


@dataclass(frozen=True)
class Recent:
    """The latest flags and upgrades, newest first."""

    flags: tuple[FlagHits, ...]
    upgrades: tuple[PushedUpgrade, ...]
