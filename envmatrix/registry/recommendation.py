"""Ranking the measured stacks on one model of GPU."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from envmatrix.model import versions
from envmatrix.model.overview import MeasuredStack, RankedStack
from envmatrix.model.registry import STABLE, Tally


def ranked(stacks: Iterable[MeasuredStack], hardware: str, driver: str | None) -> list[RankedStack]:
    """The stacks that were measured there, with the best evidence first, fit to use or not."""
    found = []
    for stack in stacks:
        if evidence := tuple(tally for tally in stack.tallies if tally.hardware == hardware):
            found.append(RankedStack(stack, evidence, _objection(stack, evidence, driver)))
    found.sort(key=lambda candidate: candidate.stack.reference or "")
    return sorted(found, key=lambda candidate: _rank(candidate, driver), reverse=True)


def _rank(candidate: RankedStack, driver: str | None) -> tuple[bool, bool, int, float, bool]:
    """First a proven gain, then a trial on this driver's branch, and then the most rounds.

    Stacks are timed on different workloads, so the largest speed-up would only reward an easy one.
    """
    evidence = candidate.evidence
    on_branch = [tally for tally in evidence if _branch(tally.driver) == _branch(driver)]
    lowest_speedup = min(tally.low or 0 for tally in on_branch or evidence)
    rounds = sum(tally.rounds for tally in evidence)
    is_stable = STABLE in candidate.stack.tags
    return lowest_speedup > 1, bool(on_branch), rounds, round(lowest_speedup, 6), is_stable


def _branch(driver: str | None) -> str:
    return (driver or "").partition(".")[0]


def _objection(stack: MeasuredStack, evidence: Sequence[Tally], driver: str | None) -> str | None:
    """Why a stack cannot be recommended, or None if it can."""
    for flag in stack.flags:
        return "it is flagged" if flag.fingerprint else f"{flag.target} is flagged"
    if any(tally.failures for tally in evidence):
        return "a workload failed in it"
    needed = stack.minimum_driver
    if needed and driver and not versions.at_least(driver, needed):
        return f"it needs driver {needed}"
    return None
