"""From the lines that a scan noted to problems, with what stopped the job first."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from string import Template

from envmatrix.analysis.doctor.logs.crashes import Crash
from envmatrix.analysis.doctor.logs.rules import LogRule
from envmatrix.analysis.doctor.logs.scan import LogScan, RuleMatches
from envmatrix.model.diagnosis import Harmless, Problem
from envmatrix.model.secrets import redact

_LONGEST_QUOTE = 240
_PREFIX = re.compile(r"^.{0,300}?\w\.(?:cc|cpp|h|py):\d+\]\s*")
_NEARBY_LINES = 10  # a library prints its reason just before the traceback
_EFFECTS = ("stops", "spoils", "warns")
# One telling will do of these. The other ids each stand for several faults.
_TOLD_ONCE = ("gpu-not-used", "cudnn-mismatch")

Completion = Callable[[str | None, Mapping[str, str]], Mapping[str, str]]
"""Given a framework and a log's values, it returns all that a remedy may name."""


@dataclass(frozen=True, kw_only=True)
class LogFindings:
    """These are what a log of so many `lines` shows to be wrong, and what only sounds so."""

    known: tuple[Problem, ...]
    unknown_crash: Problem | None
    harmless: tuple[Harmless, ...]
    lines: int

    @property
    def problems(self) -> tuple[Problem, ...]:
        """The worst first."""
        crash = [self.unknown_crash] if self.unknown_crash else []
        return tuple(sorted([*crash, *self.known], key=lambda problem: problem.severity))


def of_scan(scan: LogScan, complete: Completion) -> LogFindings:
    crash = scan.crashes.crash(scan.lines)
    matched = [rule for rule in scan.rules.rules if rule in scan.matches]
    wrong = [rule for rule in matched if not _why_harmless(rule, scan)]
    explaining = [rule for rule in wrong if crash and _explains(rule, scan.matches[rule], crash)]
    wrong.sort(key=lambda rule: _rank(rule, explains_crash=rule in explaining))
    told = list(_told(wrong))
    is_stopped = any(rule.effect == "stops" and not rule.unless for rule in told)
    harmless = (
        Harmless(_quoted(scan.matches[rule].line), why, scan.matches[rule].count)
        for rule in matched
        if (why := _why_harmless(rule, scan))
    )
    return LogFindings(
        known=tuple(_problem(rule, scan, complete, is_stopped=is_stopped) for rule in told),
        unknown_crash=_unknown(crash, scan.lines) if crash and not explaining else None,
        harmless=tuple(harmless),
        lines=scan.lines,
    )


def _why_harmless(rule: LogRule, scan: LogScan) -> str | None:
    if not rule.id:
        return rule.meaning
    if rule.unless_gpu and "gpu" in scan.facts:
        return "another line shows the GPU in use"
    return None


def _explains(rule: LogRule, found: RuleMatches, crash: Crash) -> bool:
    if rule.effect == "stops":
        return crash.is_echo or crash.is_ignored or found.last >= crash.first - _NEARBY_LINES
    return rule.effect == "spoils" and crash.last in (found.first, found.last)


def _rank(rule: LogRule, *, explains_crash: bool) -> int:
    """Rules of one rank keep their order, in which a cause comes before its effects."""
    if rule.effect == "stops" and explains_crash:
        return 0
    return 1 + _EFFECTS.index(rule.effect or "warns")


def _told(rules: list[LogRule]) -> Iterator[LogRule]:
    """The rules, without the symptoms of a known cause, and without repetitions."""
    faults = {rule.id for rule in rules if rule.effect != "warns"}
    ids = set()
    for rule in rules:
        is_repetition = rule.id in ids and rule.id in _TOLD_ONCE
        if not is_repetition and faults.isdisjoint(rule.unless):
            ids.add(rule.id)
            yield rule


def _problem(rule: LogRule, scan: LogScan, complete: Completion, *, is_stopped: bool) -> Problem:
    assert rule.id
    found = scan.matches[rule]
    if found.details:
        evidence = f"{rule.meaning}, from line {found.first}: {', '.join(found.details)}."
    else:
        evidence = f'{rule.meaning}. Line {found.first}: "{_quoted(found.line)}"'
    if is_stopped and rule.effect == "spoils":
        evidence += " That alone would not have stopped the job."
    values = complete(_framework(rule, scan), scan.facts | found.values)
    remedy = _remedy(rule, values)
    return Problem(rule.id, "hint" if rule.effect == "warns" else "fault", evidence, remedy)


def _framework(rule: LogRule, scan: LogScan) -> str | None:
    """The framework that printed a rule's lines, if that can be told."""
    for shown in (scan.frameworks_in(scan.matches[rule].line), scan.frameworks):
        possible = shown.intersection(rule.frameworks or shown)
        if len(possible) == 1:
            return possible.pop()
    return rule.frameworks[0] if rule.frameworks else None


def _remedy(rule: LogRule, values: Mapping[str, str]) -> str:
    for remedy in rule.remedies[:-1]:
        try:
            return Template(remedy).substitute(values)
        except KeyError:
            continue
    return rule.remedies[-1]


def _unknown(crash: Crash, lines: int) -> Problem:
    """Later lines prove nothing: buffered output is written after the traceback that ended it."""
    place = f'Line {crash.last}: "{_quoted(crash.line)}"'
    if crash.is_ignored and lines - crash.last > _NEARBY_LINES:
        evidence = f"Python ignored an exception, and went on. {place}"
        return Problem("fails", "hint", evidence, "Read the traceback above that line.")
    if crash.is_ignored:
        evidence = f"The log ends in an exception, which Python ignored. {place}"
        return Problem("fails", "fault", evidence, "See whether the job had finished by then.")
    return Problem(
        "fails",
        "fault",
        f"The job crashed, in a way that envmatrix does not know. {place}",
        "Read the lines around that one. If it ran before an upgrade, `envmatrix bisect` finds "
        "the release that broke it.",
    )


def _quoted(line: str) -> str:
    quote = redact(_PREFIX.sub("", line)).strip()[:_LONGEST_QUOTE]
    return "".join(filter(str.isprintable, quote))
