"""Which stack the lab's evidence speaks for, on one GPU."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from envmatrix.model import versions
from envmatrix.model.registry import Flag, Recommendation, Tally, Version

_MOST_TRIED = 100


def recommend(
    tallies: Iterable[Tally],
    driver: str | None,
    versions_of: Callable[[str], Sequence[Version]],
    flags: Sequence[Flag],
) -> Recommendation:
    """Stacks are timed on different workloads, so the largest speed-up would only reward an easy
    one. First come those whose gain is proven, then those tried on this driver's branch, and then
    those with the most rounds."""
    evidence: dict[str, list[Tally]] = {}
    for tally in tallies:
        evidence.setdefault(tally.fingerprint, []).append(tally)

    def rank(own: list[Tally]) -> tuple[bool, bool, int, float]:
        branch = versions.numbers(driver or "")[:1]
        near = [tally for tally in own if versions.numbers(tally.driver or "")[:1] == branch]
        lowest = min(tally.low or 0 for tally in near or own)
        return lowest > 1, bool(near), sum(tally.rounds for tally in own), lowest

    passed_over = {}
    for own in sorted(evidence.values(), key=rank, reverse=True)[:_MOST_TRIED]:
        version = max(versions_of(own[0].fingerprint), key=lambda v: ("stable" in v.tags, v.time))
        needed = version.minimum_driver
        if flag := next((flag for flag in flags if flag.hits(version.stack)), None):
            passed_over[version.reference] = (
                f"{'it' if flag.fingerprint else flag.target} is flagged"
            )
        elif any(tally.failures for tally in own):
            passed_over[version.reference] = "a workload failed in it"
        elif needed and driver and not versions.at_least(driver, needed):
            passed_over[version.reference] = f"it needs driver {needed}"
        else:
            return Recommendation(version, tuple(own), passed_over)
    return Recommendation(None, (), passed_over)
