"""The stacks that a bisect walks: from one end, through each release, to the other."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from packaging.version import InvalidVersion, Version

from envmatrix.errors import BadInput, Impossible
from envmatrix.locking.resolver import Resolver
from envmatrix.model import versions
from envmatrix.model.results import Exclusion
from envmatrix.model.stack import Release, Stack
from envmatrix.report import layout
from envmatrix.stacks import intermediate, rules
from envmatrix.stacks.matrix_expansion import Expansion

_FITTING_FIELDS = ("version", "python", "cuda", "cudnn", "driver")

_Stop = tuple[Stack, Release | None]
"""A stack of the range, with its framework's release if that is known."""


@dataclass(frozen=True, kw_only=True)
class _RangeEnd:
    """One end of a range, with as much as is known of it."""

    stack: Stack
    release: Release | None
    framework: str | None
    version: str | None
    python: str | None
    is_condas: bool = False  # its framework is conda's build


@dataclass(frozen=True)
class ReleaseRange:
    """A range has the stacks that are measured first, in order, and the patches between them."""

    stacks: tuple[Stack, ...]
    excluded: tuple[Exclusion, ...] = ()
    # By the positions of two neighbours. They are measured only to narrow a finding.
    patches: dict[tuple[int, int], list[Stack]] = field(default_factory=dict)
    is_of_package: bool = False  # its releases are one package's, and not the framework's

    def with_patches(self, chosen: Collection[Stack]) -> ReleaseRange:
        """The same range, in which these patches are measured first too."""
        stacks: list[Stack] = []
        patches: dict[tuple[int, int], list[Stack]] = {}
        for position, stack in enumerate(self.stacks):
            stacks.append(stack)
            for patch in self.patches.get((position, position + 1), ()):
                if patch in chosen:
                    stacks.append(patch)
                else:
                    patches.setdefault((len(stacks) - 1, len(stacks)), []).append(patch)
        return replace(self, stacks=tuple(stacks), patches=patches)


def between(
    resolver: Resolver, first: Stack, last: Stack, *, every_patch: bool = False
) -> ReleaseRange:
    """Both ends, and the releases in between: the framework's, or else one package's."""
    first = resolver.with_latest_named(first)
    last = resolver.with_latest_named(last)
    start = _end(resolver, first)
    stop = _end(resolver, last)
    _check_order(start, stop)
    package = _one_package(resolver, first, last) if start.version == stop.version else None
    if package:
        numbers = _package_versions(resolver, package, first, last)
        inside = [
            (intermediate.with_override(first, last, package, number), start.release)
            for number in numbers[1:-1]
        ]
    else:
        releases = _releases(resolver, start, stop)
        numbers = [start.version or "", *(each.version for each in releases), stop.version or ""]
        inside = [(intermediate.stack_between(first, last, each), each) for each in releases]
    stops: list[_Stop] = [(first, start.release), *inside, (last, stop.release)]
    pythons = [end.python for end in (start, stop) if end.python]
    measured_first = range(len(stops)) if every_patch else intermediate.first_to_measure(numbers)
    return replace(_arranged(stops, measured_first, pythons), is_of_package=bool(package))


def _arranged(
    stops: list[_Stop], measured_first: Collection[int], pythons: list[str]
) -> ReleaseRange:
    """Sort the stops into stacks, which are at the given positions, patches and exclusions."""
    obstacles = [None, *(_obstacle(*stop) for stop in stops[1:-1]), None]
    possible = [stop for stop, obstacle in zip(stops, obstacles, strict=True) if not obstacle]
    with_python = iter(intermediate.on_one_python(possible, pythons))
    stacks: list[Stack] = []
    excluded = []
    patches: dict[tuple[int, int], list[Stack]] = {}
    for position, obstacle in enumerate(obstacles):
        if obstacle:
            if position in measured_first:
                excluded.append(Exclusion(rules.as_asked(stops[position][0]), obstacle))
        elif position in measured_first:
            stacks.append(next(with_python))
        else:
            neighbours = (len(stacks) - 1, len(stacks))
            patches.setdefault(neighbours, []).append(next(with_python))
    return ReleaseRange(tuple(stacks), tuple(excluded), patches)


def _package_versions(resolver: Resolver, package: str, first: Stack, last: Stack) -> list[str]:
    """A package's versions from the one in the first stack to the one in the last."""
    low = resolver.lock(first).versions[package]
    high = resolver.lock(last).versions[package]
    inside = [
        v
        for v in resolver.components.versions(package)
        if Version(low) < Version(v) < Version(high)
    ]
    return [low, *inside, high]


def _releases(resolver: Resolver, start: _RangeEnd, stop: _RangeEnd) -> list[Release]:
    """The framework's releases strictly between two ends."""
    framework = start.framework
    if not (framework and start.version and stop.version) or framework != stop.framework:
        return []
    # PyPI's builds would differ from two of conda's in more than their release.
    if start.version == stop.version or (start.is_condas and stop.is_condas):
        return []
    low = Version(start.version)
    high = Version(stop.version)
    if low.is_devrelease and high.is_devrelease:
        known = resolver.components.nightlies(framework)
    else:
        known = resolver.components.releases(framework, until=stop.version)
    return [release for release in known if low < Version(release.version) < high]


def _one_package(resolver: Resolver, first: Stack, last: Stack) -> str | None:
    """The package that the ends name in different releases, if there is just one.

    One that a single end names counts too, if the other end has it anyway.
    """
    if first.origin != last.origin:
        return None
    ours = dict(first.overrides)
    theirs = dict(last.overrides)
    differing = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    named_twice = [name for name in differing if name in ours and name in theirs]
    if len(named_twice or differing) != 1:
        return None
    (package,) = named_twice or differing
    if named_twice or all(package in resolver.lock(end).versions for end in (first, last)):
        return package
    return None


def _obstacle(stack: Stack, release: Release | None) -> str | None:
    """Why a release cannot work with the CUDA or the Python that the ends ask for."""
    try:
        if release and release.cuda:
            rules.settle(stack, release)
    except Impossible as error:
        return error.message
    return None


def of_matrix(matrix: Expansion, first: Stack | None, last: Stack | None) -> ReleaseRange:
    """A matrix's stacks in the order of their releases, from one that fits each end."""
    stacks = sorted(matrix.stacks, key=lambda s: versions.numbers(rules.as_asked(s).version or ""))
    start = min(_positions(stacks, first, "--from"), default=0)
    stop = max(_positions(stacks, last, "--to"), default=0)
    if stop <= start:
        raise BadInput(
            "a bisect needs two stacks, with --from before --to in the matrix",
            "swap the ends, or widen the matrix",
        )
    return ReleaseRange(tuple(stacks[start : stop + 1]), matrix.excluded)


def _positions(stacks: list[Stack], end: Stack | None, flag: str) -> list[int]:
    """The positions of the stacks that fit an end. With no end, all do."""
    if end is None:
        return list(range(len(stacks)))
    is_plain = not (end.origin or end.overrides or end.variables or end.date)
    found = [position for position, stack in enumerate(stacks) if is_plain and _fits(stack, end)]
    if not found:
        raise BadInput(
            f"{flag}: the matrix has no stack like {end.name}",
            "name one that `envmatrix matrix` lists, or leave the option out",
        )
    return found


def _fits(stack: Stack, end: Stack) -> bool:
    summary = rules.summarise(stack)
    for name in _FITTING_FIELDS:
        wanted = getattr(end, name)
        found = getattr(summary, name)
        if wanted not in (None, found) and not (found and versions.matches(wanted, found)):
            return False
    return True


def _end(resolver: Resolver, stack: Stack) -> _RangeEnd:
    if stack.origin:
        lock = resolver.lock(stack)
        return _RangeEnd(
            stack=stack,
            release=None,
            framework=lock.framework,
            version=_public(lock.version),
            python=lock.python,
            is_condas=lock.has_conda_framework,
        )
    release = resolver.components.release(stack)
    return _RangeEnd(
        stack=stack,
        release=release,
        framework=stack.framework,
        version=_public(release.version) if release else None,
        python=stack.python,
    )


def _public(version: str | None) -> str | None:
    """A vendor's 2.14.0+nv23.11 is 2.14.0 in the range."""
    try:
        return Version(version or "").public
    except InvalidVersion:
        return None


def _check_order(start: _RangeEnd, stop: _RangeEnd) -> None:
    first = start.stack
    last = stop.stack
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
            f"use {layout.command('--from', last.name, '--to', first.name)}, "
            "with --find fix to look for a speed-up",
        )
