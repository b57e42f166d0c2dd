"""Going through a log, and noting the lines that the rules know."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from envmatrix.analysis.doctor.logs.crashes import CrashWatch
from envmatrix.analysis.doctor.logs.rules import LinePattern, LogRule, LogRules, outline

_MOST_DETAILS = 12
_LONGEST_LINE = 2000
_COLOUR = re.compile(r"\x1b\[[\d;]{0,30}[A-Za-z]")


@dataclass(kw_only=True)
class RuleMatches:
    """These are the lines that match one rule."""

    first: int  # the number of the first
    line: str  # and its text
    last: int = 0
    count: int = 0
    values: dict[str, str] = field(default_factory=dict)  # the first of each name
    details: list[str] = field(default_factory=list)

    def add(self, number: int, match: re.Match[str]) -> None:
        if number != self.last:
            self.count += 1
        self.last = number
        for name, value in match.groupdict().items():
            if value and name != "detail":
                self.values.setdefault(name, value)
            elif value and value not in self.details and len(self.details) < _MOST_DETAILS:
                self.details.append(value)


class LogScan:
    """A scan holds all that a log has shown so far."""

    def __init__(self, rules: LogRules) -> None:
        self.rules = rules
        self.matches: dict[LogRule, RuleMatches] = {}
        self.facts: dict[str, str] = {}
        self.frameworks: set[str] = set()
        self.crashes = CrashWatch()
        self._line_ends = 0
        self._is_within_line = False

    @property
    def lines(self) -> int:
        return self._line_ends + 1 if self._is_within_line else self._line_ends

    def read(self, block: str) -> None:
        """Go through the next block, which ends at the end of a line unless that is huge."""
        block = _COLOUR.sub("", block).replace("\N{NO-BREAK SPACE}", " ")  # as from a web page
        text = block.lower()
        while "  " in text:
            text = text.replace("  ", " ")
        outlined = outline(text)
        self._note_rules(block, text, outlined)
        self._note_facts(text, outlined)
        self.frameworks.update(self.frameworks_in(outlined.decode()))
        self.crashes.read(block, self._line_ends + 1)
        self._line_ends += block.count("\n")
        self._is_within_line = not block.endswith("\n")

    def frameworks_in(self, text: str) -> set[str]:
        text = text.lower().replace("\\", "/")
        signs = self.rules.frameworks
        return {name for name in signs if any(sign in text for sign in signs[name])}

    def _note_rules(self, block: str, text: str, outlined: bytes) -> None:
        for rule in self.rules.rules:
            for number, match in self._numbered(rule.patterns, text, outlined):
                if rule not in self.matches:
                    line = block.split("\n")[number - self._line_ends - 1]
                    self.matches[rule] = RuleMatches(first=number, line=_around(line, match))
                self.matches[rule].add(number, match)

    def _note_facts(self, text: str, outlined: bytes) -> None:
        unknown = [
            pattern
            for pattern in self.rules.facts
            if pattern.expression.groupindex.keys() - self.facts.keys()
        ]
        for _, match in self._numbered(unknown, text, outlined):
            for name, value in match.groupdict().items():
                self.facts.setdefault(name, value)

    def _numbered(
        self, patterns: Iterable[LinePattern], text: str, outlined: bytes
    ) -> Iterator[tuple[int, re.Match[str]]]:
        """Each match of the patterns with the number of its line, in the order of the text."""
        matches = [
            match
            for pattern in patterns
            if pattern.needs in outlined
            for match in pattern.expression.finditer(text)
        ]
        number = self._line_ends + 1
        position = 0
        for match in sorted(matches, key=re.Match.start):
            number += text.count("\n", position, match.start())
            position = match.start()
            yield number, match


def _around(line: str, match: re.Match[str]) -> str:
    """A line, or of a very long one the part that starts with the match."""
    if len(line) <= _LONGEST_LINE:
        return line
    start = max(line.lower().find(match[0][:12]), 0)
    return line[start : start + _LONGEST_LINE]
