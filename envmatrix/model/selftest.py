"""What `selftest` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from envmatrix.model.measurement import Gpu, Host
from envmatrix.model.stack import Pairs

TrialOutcome = Literal["passed", "failed", "unfinished"]


@dataclass(frozen=True, kw_only=True)
class TrialResult:
    """A trial is one command of envmatrix's own, whose right answer is known beforehand."""

    name: str
    title: str
    command: str
    outcome: TrialOutcome
    problems: tuple[str, ...] = ()  # why it did not pass
    seconds: float = 0.0
    exit_code: int | None = None  # None if it never started
    document: Mapping[str, Any] | None = None  # that the command printed
    logs: Pairs = ()  # the ends of its own output and of its workers', unless it passed


@dataclass(frozen=True, kw_only=True)
class Selftest:
    """A selftest is some trials of one stack on this host."""

    stack: str
    python: str  # the stack's
    frameworks: Pairs  # with their versions
    host: Host
    gpu: Gpu | None  # None if the trials ran on the CPU
    variables: Pairs  # those of the host that bear on a GPU
    notes: tuple[str, ...]
    trials: tuple[TrialResult, ...] = ()
    seconds: float = 0.0

    def with_outcome(self, outcome: TrialOutcome) -> list[TrialResult]:
        return [trial for trial in self.trials if trial.outcome == outcome]
