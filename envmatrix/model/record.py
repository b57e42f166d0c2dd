"""The record of a run, which reports and registries are made from."""

from __future__ import annotations

from dataclasses import dataclass

from envmatrix.model.diagnosis import Diagnosis
from envmatrix.model.measurement import Host
from envmatrix.model.pin import Change
from envmatrix.model.results import Bisection, Finding, Table
from envmatrix.model.stack import StackSummary


@dataclass(frozen=True, kw_only=True)
class HeldRelease:
    """A package that an upgrade kept at its `last_good` release."""

    component: str
    last_good: str | None
    first_bad: str
    reason: str


@dataclass(frozen=True)
class PinChanges:
    """What an upgrade did to its pin."""

    moved: tuple[Change, ...]
    held: tuple[HeldRelease, ...]
    stack: StackSummary | None = None  # that it ended with


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """A run's record is the result that its workflow returned, with when and where it ran."""

    result: Table | Bisection | Diagnosis
    answer: str  # as it was worded then
    command: str
    date: str | None = None
    host: Host | None = None
    pin_changes: PinChanges | None = None  # of an upgrade

    @property
    def table(self) -> Table:
        table = self.result if isinstance(self.result, Table) else self.result.table
        assert table, "only the diagnosis of a log has no table, and that is not a run"
        return table

    @property
    def verdict(self) -> str | None:
        return self.result.verdict.answer if isinstance(self.result, Bisection) else None

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.result.verdict.findings if isinstance(self.result, Bisection) else ()
