"""What an interval allows us to say. Every form of a result asks here before it prints one."""

from __future__ import annotations

from typing import Literal

from envmatrix.report import layout

Interval = tuple[float, float]

_WIDEST = 10  # the high end over the low one. Two rounds can give a factor of a million.
_TOO_WIDE = "too noisy for an interval"


def is_telling(interval: Interval) -> bool:
    """Whether an interval is narrow enough to be worth showing."""
    low, high = interval
    return high <= _WIDEST * low


def side(interval: Interval | None) -> Literal["above", "below"] | None:
    """Where a ratio surely lies, against 1. None if its interval has 1 in it, even as printed."""
    if not interval:
        return None
    low, high = interval
    if float(layout.figure(low)) > 1:
        return "above"
    return "below" if high > 0 and float(layout.figure(1 / high)) > 1 else None


def of_amount(interval: Interval, scale: float = 1) -> str:
    """The words in brackets after an amount."""
    low, high = interval
    return layout.between(low * scale, high * scale) if is_telling(interval) else _TOO_WIDE


def around(value: float, low: float | None) -> Interval | None:
    """The interval of which only the low end was kept. Its logarithm is symmetric."""
    return (low, value**2 / low) if low else None


def of_low_end(value: float, low: float | None) -> str:
    """The words in brackets after a ratio of which only the low end matters."""
    interval = around(value, low)
    if interval and (is_telling(interval) or side(interval) == "above"):
        return f"at least {layout.figure(interval[0])}x"
    return _TOO_WIDE


def of_ratio(interval: Interval) -> str:
    """The words in brackets after a ratio. A wide interval may still have one end that tells."""
    low, high = interval
    if is_telling(interval):
        return layout.between(low, high)
    if side(interval) == "above":
        return f"at least {layout.figure(low)}"
    return f"at most {layout.figure(high)}" if side(interval) == "below" else _TOO_WIDE
