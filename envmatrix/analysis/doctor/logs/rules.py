"""The rules by which a log is read. `matrices/catalogue/log-messages.yaml` explains each field."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Effect = Literal["stops", "spoils", "warns"]

_PLACEHOLDER = re.compile(r"\$([a-z_]+)")
_WORD = (
    r"[\\w+-]{1,80}(?:\\.[\\w+-]{1,40}){0,6}"  # as a replacement, so its backslashes are doubled
)
# An escaped sign or a plain character, unless it is optional or repeated; or else any other token.
_TOKEN = re.compile(r"(?:\\(\W)|([^\\.\[(){?|]))(?![?{])|\\.|\[(?:\\.|[^\]])+\]|\{[^}]+\}|.")
_DIGITS = b"0123456789"


@dataclass(frozen=True)
class LinePattern:
    """A pattern is tried only on a block whose `outline` has the plain text that it `needs`."""

    expression: re.Pattern[str]
    needs: bytes

    @classmethod
    def of(cls, text: str) -> LinePattern:
        expanded = _PLACEHOLDER.sub(rf"(?P<\1>{_WORD})", text)
        return cls(re.compile(expanded), outline(_longest_plain_text(expanded)))


@dataclass(frozen=True, kw_only=True, eq=False)
class LogRule:
    """A rule says what the lines that match any of its patterns mean."""

    patterns: tuple[LinePattern, ...]
    meaning: str
    id: str | None = None  # of the problem; None if the lines are harmless
    effect: Effect | None = None
    remedies: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    unless_gpu: bool = False
    frameworks: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class LogRules:
    """These are all that is known of logs."""

    rules: tuple[LogRule, ...]
    facts: tuple[LinePattern, ...]
    frameworks: Mapping[str, tuple[str, ...]]  # the text by which each shows


def outline(text: str) -> bytes:
    """The distinct lines of a text, without their digits. Most logs repeat a few such lines."""
    lines = text.encode(errors="replace").translate(None, _DIGITS).split(b"\n")
    return b"\n".join(set(lines))


def _longest_plain_text(expression: str) -> str:
    """Only what is outside all groups is sure to be in a match."""
    runs = [""]
    depth = 0
    for token in _TOKEN.finditer(expression):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        plain = token[1] or token[2]
        if plain and not depth:
            runs[-1] += plain
        else:
            runs.append("")
    return max(runs, key=len)
