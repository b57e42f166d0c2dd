"""The stacks that lie between two others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from envmatrix.matrix import rules
from envmatrix.model import versions
from envmatrix.model.stack import Release, Stack


def releases_between(releases: Sequence[Release], first: str, last: str) -> list[Release]:
    """The newest patch of each series in between; within one series, every patch."""
    inside = [r for r in releases if Version(first) < Version(r.version) < Version(last)]
    ends = {versions.series(first), versions.series(last)}
    if len(ends) == 1:
        return inside
    newest = {versions.series(release.version): release for release in inside}
    return [release for series, release in newest.items() if series not in ends]


def stack_between(first: Stack, last: Stack, release: Release) -> Stack:
    """A release on the way from one stack to another, with whatever both of them ask for."""
    shared = {
        field: getattr(first, field)
        for field in ("date", "python", "cuda", "cudnn", "driver")
        if getattr(first, field) == getattr(last, field)
    }
    return Stack(
        release.framework,
        release.version,
        overrides=tuple(pair for pair in first.overrides if pair in last.overrides),
        variables=tuple(pair for pair in first.variables if pair in last.variables),
        dependencies=first.dependencies,
        **shared,
    )


def on_one_python(
    path: Sequence[tuple[Stack, Release | None]], preferred: Sequence[str] = ()
) -> list[Stack]:
    """Keep one Python for as long as the releases allow, so that it is not a suspect as well."""
    stacks = [stack for stack, _ in path]
    runs: list[tuple[set[str], list[tuple[int, Release]]]] = []
    for position, (stack, release) in enumerate(path):
        if stack.python or stack.existing or not release:
            continue
        if not runs or not runs[-1][0] & set(release.pythons):
            runs.append((set(release.pythons), []))
        runs[-1][0].intersection_update(release.pythons)
        runs[-1][1].append((position, release))
    for common, members in runs:
        usable = (python for python in preferred if versions.series(python) in common)
        python = next(usable, rules.preferred_python(common))
        for position, release in members:
            # The name mentions the Python only where it is not that release's default.
            default = rules.settle(Stack(), release).python
            if not versions.matches(python, default):
                stacks[position] = replace(stacks[position], python=python)
    return stacks
