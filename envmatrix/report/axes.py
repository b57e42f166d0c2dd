"""A chart's axis: its range, its ticks, and how far along it a value lies."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise

_MARGIN = 0.125  # of the range, on each side
_LEAST_RATIO = 1.2  # of the two ends, so that noise does not fill a logarithmic axis
_LETTER = 4.5  # percent of an axis that a letter of a tick takes, on a phone


@dataclass(frozen=True)
class Tick:
    position: float
    label: str


@dataclass(frozen=True)
class Axis:
    """An axis gives positions in percent of its length, so a chart can have any width."""

    low: float
    high: float
    is_log: bool
    unit: str = ""

    @classmethod
    def around(cls, values: Collection[float], *, is_log: bool, unit: str = "") -> Axis:
        """The axis that has all the values, with a margin."""
        low = min(values, default=1)
        high = max(values, default=1)
        if is_log:
            ratio = high / low
            margin = max(ratio**_MARGIN, math.sqrt(_LEAST_RATIO / ratio))
            return cls(low / margin, high * margin, is_log, unit)
        margin = max(high - low, abs(high) / 10) * _MARGIN or 1
        return cls(low - margin, high + margin, is_log, unit)

    def position(self, value: float) -> float:
        """A value beyond the axis is put at its end."""
        value = min(max(value, self.low), self.high)
        if self.is_log:
            share = math.log(value / self.low) / math.log(self.high / self.low)
        else:
            share = (value - self.low) / (self.high - self.low)
        return round(100 * share, 2)

    @property
    def ticks(self) -> list[Tick]:
        """The most round values whose labels do not touch."""
        choices = []
        for values in self._round_values():
            ticks = [Tick(self.position(value), self._label(value)) for value in values]
            ticks = [tick for tick in ticks if _reach(tick) <= tick.position <= 100 - _reach(tick)]
            if all(_are_apart(left, right) for left, right in pairwise(ticks)):
                choices.append(ticks)
        return max(choices, key=len, default=[])

    def _label(self, value: float) -> str:
        return f"{value:g}{self.unit}"

    def _round_values(self) -> Iterator[list[float]]:
        """Several series of them. The roundest come first, and so win a tie."""
        if self.is_log:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)))
            for stride in (8, 4, 2, 1):
                yield [10.0**power for power in powers if power % stride == 0]
            for leads in ((1, 3), (1, 2, 5), (1, 1.5, 2, 3, 5, 7)):
                yield [lead * 10.0**power for power in powers for lead in leads]
        magnitude = 10 ** math.floor(math.log10(self.high - self.low))
        for share in (5, 2, 1, 0.5, 0.2, 0.25, 0.4):
            step = magnitude * share
            counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
            yield [count * step for count in counts]


def _reach(tick: Tick) -> float:
    """How far a label reaches to each side of its tick."""
    return len(tick.label) * _LETTER / 2


def _are_apart(left: Tick, right: Tick) -> bool:
    return right.position - left.position >= _reach(left) + _reach(right) + _LETTER
