"""The path of stacks that a bisect walks."""

from __future__ import annotations

from dataclasses import dataclass, field

from packaging.version import InvalidVersion, Version

from envmatrix.errors import BadInput, Impossible
from envmatrix.locking.resolver import Resolver
from envmatrix.model import versions
from envmatrix.model.results import Exclusion
from envmatrix.model.stack import Release, Stack
from envmatrix.report import layout
from envmatrix.stacks import intermediate, rules
from envmatrix.stacks.matrix_expansion import Expansion


@dataclass(frozen=True)
class _End:
    stack: Stack
    release: Release | None
    framework: str | None
    version: str | None
    python: str | None


@dataclass(frozen=True)
class ReleaseRange:
    stacks: tuple[Stack, ...]
    excluded: tuple[Exclusion, ...] = ()
    # Between two neighbours, by position. They are measured only to narrow a step.
    patches: dict[tuple[int, int], list[Stack]] = field(default_factory=dict)


def between(resolver: Resolver, first: Stack, last: Stack) -> ReleaseRange:
    """Both ends, and the releases in between: the framework's, or else one package's."""
    start, stop = _end(resolver, first), _end(resolver, last)
    _check_order(start, stop)
    steps = [(first, start.release), *_releases(resolver, start, stop), (last, stop.release)]
    numbers = [start.version, *(r.version if r else None for _, r in steps[1:-1]), stop.version]
    if len(steps) == 2 and start.version == stop.version and (name := _one_package(first, last)):
        ends = [resolver.lock(stack).versions[name] for stack in (first, last)]
        inside = [
            v
            for v in resolver.components.versions(name)
            if Version(ends[0]) < Version(v) < Version(ends[1])
        ]
        steps[1:1] = [
            (intermediate.with_override(first, last, name, v), start.release) for v in inside
        ]
        numbers = [ends[0], *inside, ends[1]]
    pythons = [end.python for end in (start, stop) if end.python]
    reasons = [None, *(_obstacle(*step) for step in steps[1:-1]), None]
    placed = iter(
        intermediate.on_one_python(
            [s for s, why in zip(steps, reasons, strict=True) if not why], pythons
        )
    )
    main = intermediate.first_to_measure([number or "" for number in numbers])
    stacks: list[Stack] = []
    excluded = []
    patches: dict[tuple[int, int], list[Stack]] = {}
    for position, reason in enumerate(reasons):
        if reason and position in main:
            excluded.append(Exclusion(rules.as_asked(steps[position][0]), reason))
        elif position in main:
            stacks.append(next(placed))
        elif not reason:
            patches.setdefault((len(stacks) - 1, len(stacks)), []).append(next(placed))
    return ReleaseRange(tuple(stacks), tuple(excluded), patches)


def _releases(resolver: Resolver, start: _End, stop: _End) -> list[tuple[Stack, Release | None]]:
    framework, low, high = start.framework, start.version, stop.version
    if not (framework and low and high) or framework != stop.framework or low == high:
        return []
    is_nightly = Version(low).is_devrelease and Version(high).is_devrelease
    known = (
        resolver.components.nightlies(framework)
        if is_nightly
        else resolver.components.releases(framework, until=high)
    )
    return [
        (intermediate.stack_between(start.stack, stop.stack, release), release)
        for release in known
        if Version(low) < Version(release.version) < Version(high)
    ]


def _one_package(first: Stack, last: Stack) -> str | None:
    """The package that both ends name in different releases, if there is just one."""
    theirs = dict(last.overrides)
    differing = [name for name, version in first.overrides if theirs.get(name, version) != version]
    return differing[0] if len(differing) == 1 and first.origin == last.origin else None


def _obstacle(stack: Stack, release: Release | None) -> str | None:
    try:
        if release and release.cuda:
            rules.settle(stack, release)
    except Impossible as error:
        return error.message
    return None


def through(matrix: Expansion, first: Stack | None, last: Stack | None) -> ReleaseRange:
    """A matrix's stacks in the order of their releases, from one that fits each end."""
    stacks = sorted(matrix.stacks, key=lambda s: versions.numbers(rules.as_asked(s).version or ""))
    start = _positions(stacks, first, "--from")[0]
    stop = _positions(stacks, last, "--to")[-1]
    if stop <= start:
        raise BadInput(
            "a bisect needs two stacks, with --from before --to in the matrix",
            "swap the ends, or widen the matrix",
        )
    return ReleaseRange(tuple(stacks[start : stop + 1]), matrix.excluded)


def _positions(stacks: list[Stack], end: Stack | None, option: str) -> list[int]:
    def fits(stack: Stack) -> bool:
        have = rules.summarise(stack)
        return end is None or all(
            wanted is None or wanted == found or (found and versions.matches(wanted, found))
            for key in ("version", "python", "cuda", "cudnn", "driver")
            for wanted, found in [(getattr(end, key), getattr(have, key))]
        )

    is_plain = end is None or not (end.origin or end.overrides or end.variables or end.date)
    if is_plain and (found := [position for position, stack in enumerate(stacks) if fits(stack)]):
        return found
    raise BadInput(
        f"{option}: the matrix has no stack like {end and end.name}",
        "name one that `envmatrix matrix` lists, or leave the option out",
    )


def _end(resolver: Resolver, stack: Stack) -> _End:
    if stack.origin:
        lock = resolver.lock(stack)
        return _End(stack, None, lock.framework, _public(lock.version), lock.python)
    release = resolver.components.release(stack)
    version = _public(release.version) if release else None
    return _End(stack, release, stack.framework, version, stack.python)


def _public(version: str | None) -> str | None:
    """A vendor's 2.14.0+nv23.11 is 2.14.0 on the path."""
    try:
        return Version(version or "").public
    except InvalidVersion:
        return None


def _check_order(start: _End, stop: _End) -> None:
    first, last = start.stack, stop.stack
    for end, other in ((start, stop), (stop, start)):
        if end.stack.origin and other.framework and not end.framework:
            raise BadInput(
                f"{end.stack.name} has no {other.framework}, which {other.stack.name} has",
                "activate the environment that you train in, or name its folder",
            )
    if start.framework and stop.framework and start.framework != stop.framework:
        raise BadInput(
            f"no releases lie between {first.name} and {last.name}, which are different frameworks",
            f"compare them with `envmatrix run {layout.command(first.name, last.name)}`",
        )
    if start.version and stop.version and start.version != stop.version:
        is_reversed = Version(start.version) > Version(stop.version)
    else:
        is_reversed = bool(first.date and last.date and first.date > last.date)
    if is_reversed:
        raise BadInput(
            f"the range is reversed: --from {first.name} is newer than --to {last.name}",
            f"use --from {last.name} --to {first.name}, with --find fix to look for a speed-up",
        )
