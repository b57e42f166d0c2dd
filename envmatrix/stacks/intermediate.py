"""The stacks that lie between two others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from packaging.version import Version

from envmatrix.model import versions
from envmatrix.model.stack import NIGHTLY, Release, Stack
from envmatrix.stacks import builds, rules


def first_to_measure(numbers: Sequence[str]) -> set[int]:
    """The positions to measure first: both ends, and the newest patch of each series between.

    Within one series that is every patch, and among nightlies every one.
    """
    ends = {versions.series(numbers[0]), versions.series(numbers[-1])}
    if len(ends) == 1 or all("dev" in number for number in numbers):
        return set(range(len(numbers)))
    newest = {versions.series(number): position for position, number in enumerate(numbers)}
    inner = {position for series, position in newest.items() if series not in ends}
    return {0, len(numbers) - 1} | inner


def stack_between(first: Stack, last: Stack, release: Release) -> Stack:
    """The stack of a framework's release that lies between two stacks."""
    stack = replace(_shared(first, last), framework=release.framework, existing=None, saved=None)
    if Version(release.version).is_devrelease:
        return replace(stack, version=NIGHTLY, date=release.date)
    is_one_build = builds.local(first.version) == builds.local(last.version)
    build = builds.local(first.version) if is_one_build else ""
    return replace(stack, version=builds.of_release(release, build).version)


def with_override(first: Stack, last: Stack, package: str, version: str) -> Stack:
    """The stack of a package's release that lies between two stacks."""
    stack = _shared(first, last)
    overrides = tuple(sorted((*stack.overrides, (package, versions.exact(version)))))
    return replace(stack, overrides=overrides, python=stack.python or first.python)


def _shared(first: Stack, last: Stack) -> Stack:
    """The first stack, without the settings that the last one does not share."""
    differing: dict[str, Any] = {
        setting: None
        for setting in ("date", "python", "cuda", "cudnn", "driver")
        if getattr(first, setting) != getattr(last, setting)
    }
    return replace(
        first,
        overrides=tuple(pair for pair in first.overrides if pair in last.overrides),
        variables=tuple(pair for pair in first.variables if pair in last.variables),
        **differing,
    )


@dataclass
class _Stretch:
    """A stretch is a row of consecutive releases that all have wheels for the same Pythons."""

    pythons: set[str]
    releases: dict[int, Release] = field(default_factory=dict)  # by position in the path


def on_one_python(
    path: Sequence[tuple[Stack, Release | None]], preferred: Sequence[str] = ()
) -> list[Stack]:
    """Keep one Python for as long as the releases allow, so that it is not a suspect as well."""
    stacks = [stack for stack, _ in path]
    for stretch in _stretches(path):
        usable = (python for python in preferred if versions.series(python) in stretch.pythons)
        python = next(usable, rules.preferred_python(stretch.pythons))
        for position, release in stretch.releases.items():
            # The name mentions the Python only where it is not that release's default.
            default = rules.settle(Stack(), release).python
            if not versions.matches(python, default):
                stacks[position] = replace(stacks[position], python=python)
    return stacks


def _stretches(path: Sequence[tuple[Stack, Release | None]]) -> list[_Stretch]:
    stretches: list[_Stretch] = []
    for position, (stack, release) in enumerate(path):
        if stack.python or stack.origin or not release:
            continue  # its Python is not ours to choose
        if not stretches or stretches[-1].pythons.isdisjoint(release.pythons):
            stretches.append(_Stretch(set(release.pythons)))
        stretches[-1].pythons.intersection_update(release.pythons)
        stretches[-1].releases[position] = release
    return stretches
