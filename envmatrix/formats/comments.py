"""Carrying the comments that a user wrote in a TOML file over to a new version of it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

_STRING = r'"""(?:\\.|[^\\])*?"{3,5}|' + r"'''.*?'{3,5}|" + r'"(?:\\.|[^"\\\n])*"|' + r"'[^'\n]*'"
_LINE = re.compile(rf"""(?P<code>(?:{_STRING}|[^#\n])*)(?P<comment>#[^\n]*)?\n""", re.S)

_Place = tuple[str, str, int]
"""A line's table, its key, and how many lines before it have both."""


@dataclass(frozen=True)
class _TomlLine:
    """A line of TOML, split at its comment. A string of several lines counts as one."""

    code: str
    comment: str
    place: _Place | None  # None on a line with no code


def carried_over(old: str, new: str) -> str:
    """`new`, with each comment of `old` above or beside the same key or table.

    The comments of a line that is gone move to the next line that is not.
    """
    lines = list(_lines(new))
    places = {line.place for line in lines}
    generated = {line.comment for line in lines}
    above: dict[_Place | None, list[str]] = defaultdict(list)
    beside: dict[_Place | None, str] = {}
    waiting: list[str] = []
    for line in _lines(old):
        is_users = bool(line.comment) and line.comment not in generated
        if line.place and line.place in places:
            above[line.place] = waiting
            waiting = []
            if is_users:
                beside[line.place] = f"  {line.comment}"
        elif is_users:
            waiting.append(line.comment)
    merged = []
    for line in lines:
        merged += [*above[line.place], line.code + line.comment + beside.get(line.place, "")]
    return "".join(f"{text}\n" for text in (*merged, *waiting))


def _lines(text: str) -> Iterator[_TomlLine]:
    table = ""
    seen: Counter[tuple[str, str]] = Counter()
    for found in _LINE.finditer(text.replace("\r\n", "\n").removesuffix("\n") + "\n"):
        code = found["code"]
        comment = (found["comment"] or "").rstrip()
        if code.lstrip().startswith("["):
            table = code.strip()
            key = ""
        else:
            key = code.partition("=")[0].strip().removesuffix(",")
        place = None
        if code.strip():
            place = (table, key, seen[table, key])
            seen[table, key] += 1
        yield _TomlLine(code, comment, place)
