"""The path of stacks that a bisect walks."""

from __future__ import annotations

from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from envmatrix.errors import BadInput, Impossible
from envmatrix.locking.resolver import Resolver
from envmatrix.matrix import path, rules
from envmatrix.matrix.expand import Expansion
from envmatrix.model import versions
from envmatrix.model.results import Exclusion
from envmatrix.model.stack import Release, Stack


@dataclass(frozen=True)
class _End:
    stack: Stack
    release: Release | None
    framework: str | None
    version: str | None
    python: str | None


def between(resolver: Resolver, first: Stack, last: Stack) -> Expansion:
    """Both ends, and the framework's releases in between."""
    start, stop = _end(resolver, first), _end(resolver, last)
    _check_order(start, stop)
    steps, excluded = [(first, start.release)], []
    if start.framework and start.version and stop.version and start.framework == stop.framework:
        known = resolver.releases(start.framework, until=stop.version)
        for release in path.releases_between(known, start.version, stop.version):
            stack = path.stack_between(first, last, release)
            try:
                rules.settle(stack, release)
            except Impossible as error:
                excluded.append(Exclusion(rules.as_asked(stack), error.message))
            else:
                steps.append((stack, release))
    steps.append((last, stop.release))
    pythons = [end.python for end in (start, stop) if end.python]
    return Expansion(tuple(path.on_one_python(steps, pythons)), tuple(excluded))


def through(matrix: Expansion, first: Stack | None, last: Stack | None) -> Expansion:
    """A matrix's stacks in the order of their releases, from one that fits each end."""
    stacks = sorted(matrix.stacks, key=lambda s: versions.numbers(rules.as_asked(s).version or ""))
    start = _positions(stacks, first, "--from")[0]
    stop = _positions(stacks, last, "--to")[-1]
    if stop <= start:
        raise BadInput(
            "a bisect needs two stacks, with --from before --to in the matrix",
            "swap the ends, or widen the matrix",
        )
    return replace(matrix, stacks=tuple(stacks[start : stop + 1]))


def _positions(stacks: list[Stack], end: Stack | None, option: str) -> list[int]:
    def fits(stack: Stack) -> bool:
        have = rules.summarise(stack)
        return end is None or all(
            wanted is None or wanted == found or (found and versions.matches(wanted, found))
            for field in ("version", "python", "cuda", "cudnn", "driver")
            for wanted, found in [(getattr(end, field), getattr(have, field))]
        )

    is_plain = end is None or not (end.existing or end.overrides or end.variables or end.date)
    if is_plain and (found := [position for position, stack in enumerate(stacks) if fits(stack)]):
        return found
    raise BadInput(
        f"{option}: the matrix has no stack like {end and end.name}",
        "name one that `envmatrix matrix` lists, or leave the option out",
    )


def _end(resolver: Resolver, stack: Stack) -> _End:
    if stack.existing:
        lock = resolver.lock(stack)
        return _End(stack, None, lock.framework, _public(lock.version), lock.python)
    release = resolver.release(stack)
    return _End(stack, release, stack.framework, release.version if release else None, stack.python)


def _public(version: str | None) -> str | None:
    """A vendor's 2.14.0+nv23.11 is 2.14.0 on the path."""
    try:
        return Version(version or "").public
    except InvalidVersion:
        return None


def _check_order(start: _End, stop: _End) -> None:
    first, last = start.stack, stop.stack
    if start.version and stop.version and start.version != stop.version:
        is_reversed = Version(start.version) > Version(stop.version)
    else:
        is_reversed = bool(first.date and last.date and first.date > last.date)
    if is_reversed:
        raise BadInput(
            f"the range is reversed: --from {first.name} is newer than --to {last.name}",
            f"use --from {last.name} --to {first.name}, with --find fix to look for a speed-up",
        )
