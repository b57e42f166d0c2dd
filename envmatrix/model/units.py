"""Sizes, durations and shares, as people type and read them."""

from __future__ import annotations

import re

from envmatrix.errors import BadInput

_BYTES = {
    f"{prefix}{suffix}": base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
} | {"b": 1}
_SECONDS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def _quantity(text: str, units: dict[str, int], example: str) -> float:
    found = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?)\s*([a-z%]*)", text.strip().lower())
    if not found or found[2] not in units:
        raise BadInput(f"cannot read {text!r}", f"give a number and a unit, such as {example}")
    return float(found[1]) * units[found[2]]


def parse_size(text: str) -> int:
    return int(_quantity(text, _BYTES, "20GB"))


def parse_duration(text: str) -> float:
    return _quantity(text, _SECONDS, "90s, 10m or 2h")


def parse_share(text: str) -> float:
    # A bare number is refused: 1.5 could be 1.5%, 50% or 150%.
    return _quantity(text, {"%": 1}, "20%") / 100


def size(count: float) -> str:
    if count >= 1e9:
        return f"{count / 1e9:.1f} GB"
    if count >= 1e6:
        return f"{count / 1e6:.0f} MB"
    return f"{count / 1e3:.0f} kB"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    if seconds < 172800:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 86400:.0f} days"
