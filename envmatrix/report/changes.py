"""The components that differ between two stacks or two hosts, as text."""

from __future__ import annotations

from collections.abc import Sequence

from envmatrix.model.pin import Change
from envmatrix.report import layout


def version(version: str | None) -> str:
    return "-" if version is None else printable(version) or "?"


def table(changes: Sequence[Change], before: str, after: str) -> str:
    """The changes that matter for speed come first, each with why if the width allows."""
    if not changes:
        return ""
    rows = [[c.component, version(c.before), version(c.after)] for c in changes]
    head, *lines = layout.columns([["", before, after], *rows], left=3).splitlines()
    relevant = [(line, c.matters) for line, c in zip(lines, changes, strict=True) if c.matters]
    others = [line for line, c in zip(lines, changes, strict=True) if not c.matters]
    width = max((len(line) for line, _ in relevant), default=0)
    explained = []
    for line, why in relevant:
        longer = f"{line:{width}}  {why}"
        explained.append(longer if len(longer) <= layout.WIDTH else line)
    return f"{head}\n" + layout.sections("\n".join(explained), "\n".join(others))


def printable(text: str) -> str:
    """A variable's value may have line breaks, or a terminal's escape codes."""
    return text if text.isprintable() else repr(text)
