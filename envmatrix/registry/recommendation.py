"""Recommending the pinned stack that has the best evidence on one model of GPU."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from envmatrix.model import versions
from envmatrix.model.registry import Flag, Recommendation, Tally, Version

_MAX_CANDIDATES = 100


def recommend(
    tallies: Iterable[Tally],
    driver: str | None,
    versions_of: Callable[[str], Sequence[Version]],
    flags: Sequence[Flag],
) -> Recommendation:
    """The first stack in rank that is not flagged, has not failed, and runs on the driver.

    `versions_of` gives the versions that have a fingerprint.
    """
    by_stack: dict[str, list[Tally]] = {}
    for tally in tallies:
        by_stack.setdefault(tally.fingerprint, []).append(tally)
    ranked = sorted(by_stack.values(), key=lambda evidence: _rank(evidence, driver), reverse=True)
    passed_over: dict[str, str] = {}
    for evidence in ranked[:_MAX_CANDIDATES]:
        pinned = versions_of(evidence[0].fingerprint)
        version = max(pinned, key=lambda version: ("stable" in version.tags, version.time))
        objection = _objection(version, evidence, driver, flags)
        if not objection:
            return Recommendation(version, tuple(evidence), passed_over)
        passed_over[version.reference] = objection
    return Recommendation(None, (), passed_over)


def _rank(evidence: list[Tally], driver: str | None) -> tuple[bool, bool, int, float]:
    """First a proven gain, then a trial on this driver's branch, and then the most rounds.

    Stacks are timed on different workloads, so the largest speed-up would only reward an easy one.
    """
    on_branch = [tally for tally in evidence if _branch(tally.driver) == _branch(driver)]
    lowest_speedup = min(tally.low or 0 for tally in on_branch or evidence)
    rounds = sum(tally.rounds for tally in evidence)
    return lowest_speedup > 1, bool(on_branch), rounds, lowest_speedup


def _branch(driver: str | None) -> tuple[int, ...]:
    return versions.numbers(driver or "")[:1]


def _objection(
    version: Version, evidence: list[Tally], driver: str | None, flags: Sequence[Flag]
) -> str | None:
    """Why a version cannot be recommended, or None if it can."""
    for flag in flags:
        if flag.hits(version.stack):
            return "it is flagged" if flag.fingerprint else f"{flag.target} is flagged"
    if any(tally.failures for tally in evidence):
        return "a workload failed in it"
    needed = version.minimum_driver
    if needed and driver and not versions.at_least(driver, needed):
        return f"it needs driver {needed}"
    return None
