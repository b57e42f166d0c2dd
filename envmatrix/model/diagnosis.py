"""What `doctor` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from envmatrix.model.results import Breakdown, Table
from envmatrix.model.stack import StackSummary


@dataclass(frozen=True)
class Problem:
    """A problem is what a check found. A fault fails the command, and a hint does not."""

    id: str
    severity: Literal["fault", "hint"]
    evidence: str
    remedy: str
    workload: str | None = None


@dataclass(frozen=True)
class NotRun:
    """These checks could not run, so they say nothing either way."""

    ids: tuple[str, ...]
    reason: str
    workload: str | None = None


@dataclass(frozen=True)
class Passed:
    """These checks ran, and found nothing."""

    ids: tuple[str, ...]
    evidence: str | None = None  # what an all-clear must say, such as how many steps it covers
    workload: str | None = None


CheckResult = Problem | NotRun | Passed


@dataclass(frozen=True)
class Harmless:
    """A log line that only sounds bad."""

    line: str
    meaning: str
    count: int


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """The result of `doctor`. That of a log has no stack and no table."""

    subject: str  # a stack's name, or a log's
    problems: tuple[Problem, ...]  # the worst first
    not_run: tuple[NotRun, ...] = ()
    passed: tuple[Passed, ...] = ()
    harmless: tuple[Harmless, ...] = ()
    stack: StackSummary | None = None
    table: Table | None = None
    breakdowns: tuple[Breakdown, ...] = ()
    obstacle: str | None = None  # why the script that was asked about never ran

    @property
    def faults(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "fault"]
