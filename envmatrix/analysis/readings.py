"""The ways to read one level from a measurement: one for each metric, and three for time."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Literal

from envmatrix.analysis import bursts, scores, traces
from envmatrix.analysis.contrast import Levels
from envmatrix.model.choices import Better, Metric
from envmatrix.model.measurement import Measurement

WholeRun = Literal["whole-run", "whole-run-unclipped"]
Reading = Metric | WholeRun
"""`time` is the typical step of the bursts. The two others are the mean step of the long look."""

WHOLE_RUN: tuple[WholeRun, ...] = ("whole-run", "whole-run-unclipped")

OfStacks = Mapping[int, Measurement]
OfRounds = Mapping[int, OfStacks]
"""The measurements of one case that did not fail, by round and then by stack."""


def of_bursts(measurements: OfStacks, *, alone: bool) -> Levels:
    seconds = {stack: found.seconds for stack, found in measurements.items() if found.seconds}
    return bursts.levels(seconds, alone=alone) if seconds else {}


def levels(reading: Reading, rounds: OfRounds, better: Better) -> dict[int, Levels]:
    """For any reading but that of the bursts. One round's levels may depend on the others."""
    if reading == "memory":
        return _logs(rounds, lambda found: found.peak_bytes)
    if reading == "startup":
        return _logs(rounds, lambda found: found.startup_seconds)
    if reading == "leak":
        return _logs(rounds, _leak)
    if reading == "score":
        return _scores(rounds, better)
    steady = steady_blocks(rounds, clipped=reading == "whole-run")
    return {
        number: {stack: _log(traces.step_time(blocks)) for stack, blocks in found.items()}
        for number, found in steady.items()
    }


def traced(rounds: OfRounds) -> traces.TracedRounds:
    blocks = {
        number: {s: m.trace.blocks for s, m in found.items() if m.trace and m.trace.blocks}
        for number, found in rounds.items()
    }
    return traces.over_same_steps({number: found for number, found in blocks.items() if found})


def steady_blocks(rounds: OfRounds, *, clipped: bool) -> traces.TracedRounds:
    blocks = traced(rounds)
    return traces.after_warm_up(traces.without_machine_stalls(blocks) if clipped else blocks)


def signed_amount(reading: Reading, measurement: Measurement) -> float | None:
    """A leak or a score as it was measured. Unlike the other amounts, it may be zero or less."""
    if reading == "score":
        return measurement.score
    growth = traces.growth(measurement.trace.blocks) if measurement.trace else None
    return growth.total if growth else None


def _leak(measurement: Measurement) -> float | None:
    growth = signed_amount("leak", measurement)
    if growth is None or not measurement.trace:
        return None
    return max(growth, traces.smallest_leak(measurement.trace.steps))


def _scores(rounds: OfRounds, better: Better) -> dict[int, Levels]:
    """Scores that are not all positive have no logs. They are taken as shares of the largest."""
    found = {
        number: {s: scores.comparable(m.score, m) for s, m in own.items() if m.score is not None}
        for number, own in rounds.items()
    }
    every = [score for own in found.values() for score in own.values()]
    has_logs = all(score > 0 for score in every)
    largest = max(map(abs, every), default=0) or 1

    def level(score: float) -> float:
        amount = math.log(score) if has_logs else score / largest
        return amount if better == "lower" else -amount

    return {n: {stack: level(score) for stack, score in own.items()} for n, own in found.items()}


def _logs(rounds: OfRounds, amount: Callable[[Measurement], float | None]) -> dict[int, Levels]:
    return {
        number: {stack: _log(own) for stack, seen in found.items() if (own := amount(seen))}
        for number, found in rounds.items()
    }


def _log(amount: float) -> float:
    return math.log(max(amount, 1e-12))
