"""Plain text for an 80-column terminal or a file: paragraphs, columns and numbers."""

from __future__ import annotations

import math
import re
import shlex
import textwrap
from collections.abc import Iterable, Sequence

from envmatrix.model.measurement import AS_IS, Metric
from envmatrix.model.results import Breakdown, Estimate
from envmatrix.model.secrets import MASK

WIDTH = 80
WORDS = {"time": ("slower", "faster"), "memory": ("larger in memory", "smaller in memory")}


def paragraph(text: str, first: str = "", rest: str | None = None) -> str:
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first) if rest is None else rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def bullets(items: Iterable[str]) -> str:
    return "\n".join(paragraph(item, "- ") for item in items)


def sections(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def columns(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """The first columns are aligned to the left, and the numbers after them to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if position < left else cell.rjust(width)
            for position, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def listed(words: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def command(*words: str) -> str:
    """A command to paste. A stack's secret is taken from the shell, which stops if it has none."""

    def quoted(word: str) -> str:
        masked = re.fullmatch(rf"(.*?,(?:env\.)?(\w+)=)[^,]*{re.escape(MASK)}[^,]*(.*)", word, re.S)
        if not masked:
            return shlex.quote(word)
        before, name, after = masked.groups()
        return f'{shlex.quote(before)}"${{{name}:?}}"{quoted(after) if after else ""}'

    return " ".join(map(quoted, words))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def at(precision: str) -> str:
    """` in fp16`, or nothing for a command that has no precision."""
    return "" if precision == AS_IS else f" in {precision}"


def figure(value: float) -> str:
    """Two or three significant digits, with no exponent."""
    if value >= 10:
        return f"{value:.0f}" if value >= 99.95 else f"{value:.1f}"
    return f"{value:.{max(2, 1 - math.floor(math.log10(max(value, 1e-9))))}f}"


def spread(estimate: Estimate, scale: float = 1, unit: str = "") -> str:
    """A value, and how far the wider side of its interval reaches."""
    text = figure(estimate.value * scale) + unit
    if not estimate.interval:
        return text
    reach = estimate.interval[1] / estimate.value - 1
    return f"{text} ±{max(reach, 0.01):.0%}" if reach < 0.995 else f"{text} ±?"


def breakdown(found: Breakdown, most: int) -> str:
    """The ops that changed most, and then the phases."""
    rows = [[f"{found.workload}, ms a step in one profile", found.before, found.after]]
    rows += (
        [
            f"  {share.name}" if share in found.ops else f"{share.name} phase",
            *(figure(s * 1000) if s else "-" for s in (share.before, share.after)),
        ]
        for share in (*found.ops[:most], *found.phases)
    )
    return columns(rows)


def factor(estimate: Estimate, metric: Metric) -> str:
    """A ratio of times in words: 2.70x slower (2.41 to 3.10)."""
    is_slower = estimate.value >= 1
    power = 1 if is_slower else -1
    text = f"{figure(estimate.value**power)}x {WORDS[metric][not is_slower]}"
    if not estimate.interval:
        return f"{text} (one round)"
    low, high = sorted(end**power for end in estimate.interval)
    return f"{text} ({figure(low)} to {figure(high)})"
