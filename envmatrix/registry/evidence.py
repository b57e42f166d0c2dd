"""Counting results: each once, and for the stack that it is of."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from envmatrix.model.registry import Result, Tally


def distinct(results: Iterable[Result]) -> list[Result]:
    """Each result once, though a run and a pin's evidence may both hold it.

    If only the pin has a checksum, that tells which stack the run measured.
    """
    by_key: dict[str, list[Result]] = {}
    for result in results:
        by_key.setdefault(result.key, []).append(result)
    found = []
    for copies in by_key.values():
        checksums = [copy.checksum for copy in copies if copy.checksum]
        for checksum in dict.fromkeys(checksums) or [None]:
            own = [copy for copy in copies if copy.checksum in (checksum, None)]
            fullest = max(own, key=lambda copy: bool(copy.run))
            rounds = min(copy.rounds for copy in own if copy.checksum == checksum)
            found.append(replace(fullest, checksum=checksum, rounds=rounds))
    return found


def tallies(results: Iterable[Result]) -> list[Tally]:
    alike: dict[tuple[str, str, str | None], list[Tally]] = {}
    for result in results:
        one = Tally(
            fingerprint=result.fingerprint,
            checksum=result.checksum,
            title=result.title,
            hardware=result.hardware,
            driver=result.driver,
            results=1,
            rounds=result.rounds,
            failures=0 if result.speedup else 1,
            speedup=result.speedup,
            low=result.low,
        )
        alike.setdefault((result.stack_key, result.hardware, result.driver), []).append(one)
    return [_sum(parts) for parts in alike.values()]


def merged(parts: Iterable[Tally]) -> tuple[Tally, ...]:
    """One stack's tallies, with one for each GPU model and driver."""
    alike: dict[tuple[str, str], list[Tally]] = {}
    for tally in parts:
        alike.setdefault((tally.hardware, tally.driver or ""), []).append(tally)
    return tuple(_sum(alike[host]) for host in sorted(alike))


def _sum(parts: Sequence[Tally]) -> Tally:
    if len(parts) == 1:
        return parts[0]
    successes = [part.results - part.failures for part in parts]
    return replace(
        parts[0],
        results=sum(part.results for part in parts),
        rounds=sum(part.rounds for part in parts),
        failures=sum(part.failures for part in parts),
        speedup=_geometric_mean([part.speedup for part in parts], successes),
        low=_geometric_mean([part.low for part in parts], successes),
    )


def _geometric_mean(values: Sequence[float | None], weights: Sequence[int]) -> float | None:
    known = [(value, weight) for value, weight in zip(values, weights, strict=True) if value]
    if not known:
        return None
    total = sum(weight * math.log(value) for value, weight in known)
    return math.exp(total / sum(weight for _, weight in known))
