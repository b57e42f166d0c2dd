"""`--extract PATTERN`: the numbers that a regular expression finds, with the words around them.

What a number means is decided outside the stack, by `analysis/extracted.py`.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from . import tqdm_line
from .output import Line
from .readers import Reader

_NUMBER = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:[.,]\d+)?|\.\d+")
_DECIMALS = re.compile(r"\.\d+")
_EXPONENT = re.compile(r"[eE][-+]?\d+")
_WHOLE_PART = re.compile(r"(?<![\d.])\d+\.$")
_SIGN = r"(?<![\w-])-"
_NOT_FINITE = re.compile(rf"(?:{_SIGN})?\b(?:nan|inf)\b", re.I)
_UNUSUAL = re.compile(rf"{_NOT_FINITE.pattern}|{_SIGN}(?=\.?\d)", re.I)
_CONTEXT = 120  # characters on each side of a number


class Number(NamedTuple):
    value: float
    before: str
    after: str


class TimePattern(Reader):
    """This finds a positive number in each line that matches: a time, or a rate."""

    def __init__(self, pattern: str) -> None:
        super().__init__()
        self._pattern = re.compile(pattern)
        self._numbers: list[Number] = []
        self._is_only_in_bars = True

    @property
    def samples(self) -> int:
        return len(self._numbers)

    def read(self, line: Line) -> None:
        match = self._pattern.search(line.text)
        if not match:
            return
        number = _number_in(line.text, match)
        if number and 0 < number.value < math.inf:
            self._note_step(line)
            self._numbers.append(number)
            self._is_only_in_bars = self._is_only_in_bars and bool(tqdm_line.parse(line.text))

    def found(self) -> dict[str, Any]:
        return {
            "numbers": [number._asdict() for number in self._numbers],
            "is_only_in_bars": bool(self._numbers) and self._is_only_in_bars,
        }


class FirstMatch(Reader):
    """For the start-up, any line that matches tells of a step, whether or not it has a number."""

    def __init__(self, pattern: str) -> None:
        super().__init__()
        self._pattern = re.compile(pattern)

    def read(self, line: Line) -> None:
        if self._pattern.search(line.text):
            self._note_step(line)


class ScorePattern(Reader):
    r"""This keeps the last number of any kind.

    `loss: ([\d.]+)` does not match `loss: nan`, and the last good epoch would stand for a run that
    diverged. So the pattern is also tried with digits in place of signs and of such words.
    """

    def __init__(self, pattern: str) -> None:
        super().__init__()
        self._pattern = re.compile(pattern)
        self._score: float | None = None

    def read(self, line: Line) -> None:
        found = dict(self._scores(line.text))
        if found:
            self._note_step(line)
            self._score = found[max(found)]

    def found(self) -> dict[str, Any]:
        return {"score": self._score}

    def _scores(self, text: str) -> Iterator[tuple[int, float]]:
        """Each number that matches, after the place where its match ends."""
        for variant in dict.fromkeys((_UNUSUAL.sub(_as_digits, text), text)):
            for match in self._pattern.finditer(variant):
                number = _number_in(text, match)
                if number:
                    yield match.end(), number.value


def _as_digits(unusual: re.Match[str]) -> str:
    """Digits of the same length, so that all else stays in its place."""
    length = len(unusual.group())
    return "0" if length == 1 else "0.0".rjust(length, "0")


def _number_in(text: str, match: re.Match[str]) -> Number | None:
    """The first number in the first group, or in the whole match, with what the pattern cut off."""
    start, end = match.span(1 if match.re.groups else 0)
    if start < 0:
        return None
    digits = _NUMBER.search(text, start, end)
    if not digits:
        words = _NOT_FINITE.finditer(text, max(start - len("-in"), 0))
        word = next((word for word in words if word.start() < end and word.end() > start), None)
        return Number(float(word.group()), "", "") if word else None
    start, end = digits.span()
    if digits.group().isdigit():
        whole = _WHOLE_PART.search(text, max(start - _CONTEXT, 0), start)
        decimals = _DECIMALS.match(text, end)
        if whole:
            start = whole.start()
        elif decimals:
            end = decimals.end()
    exponent = _EXPONENT.match(text, end)
    if exponent:
        end = exponent.end()
    if start and re.compile(_SIGN).match(text, start - 1):
        start -= 1
    before = text[max(start - _CONTEXT, 0) : start]
    return Number(_value(text[start:end]), before, text[end : end + _CONTEXT])


def _value(text: str) -> float:
    """A comma parts thousands, or else is a decimal point."""
    if re.match(r"-?[1-9]\d{0,2}(,\d{3})+(?!\d)", text):
        return float(text.replace(",", ""))
    return float(text.replace(",", "."))
