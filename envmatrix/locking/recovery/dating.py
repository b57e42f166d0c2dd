"""Resolving a listing as of its date, when some of what it asks for came out later."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.version import Version

from envmatrix.errors import BuildFailed, Impossible
from envmatrix.locking.compile import CompileRequest, CompileResult, pip_compile
from envmatrix.sources.package_sources import PackageSources

_FIRST_DELAY = datetime.timedelta(days=91)


@dataclass(frozen=True)
class DatedResult:
    """What a listing resolved to, and how far that keeps to its date."""

    result: CompileResult
    date: datetime.date | None = None
    late: tuple[str, ...] = ()  # the requirements that cannot be met as of the date
    newer: frozenset[str] = frozenset()  # the packages that passed the date for their sake


def resolve(
    package_sources: PackageSources, request: CompileRequest, known_good: Mapping[str, str]
) -> DatedResult:
    """Only what cannot be met as of the request's date passes it, with what that needs.

    `known_good` versions stand in for the date where the index gives none.
    """
    date = request.date
    undated = replace(request, date=None, preferences=_pins(known_good))
    names = (Requirement(text).name for text in request.requirements)
    if not any(file.uploaded for name in names for file in package_sources.index.files(name)):
        return DatedResult(pip_compile(package_sources, undated))
    if not date:
        return DatedResult(pip_compile(package_sources, request))
    with suppress(Impossible):
        return DatedResult(pip_compile(package_sources, request), date)
    pip_compile(package_sources, undated)  # a conflict that no date would mend ends here
    timely = [text for text in request.requirements if _was_out(package_sources, request, text)]
    kept, at_date = _resolvable(package_sources, request, [], timely)
    held = at_date.versions if at_date else {}
    result = _soonest(package_sources, replace(request, preferences=_pins(held)), date, held)
    late = tuple(text for text in request.requirements if text not in kept)
    return DatedResult(result, date, late=late, newer=_newer(package_sources, result, date, held))


def _was_out(package_sources: PackageSources, request: CompileRequest, text: str) -> bool:
    """Whether the index had a release for a requirement by the date. It saves runs of uv."""
    requirement = Requirement(text)
    if requirement.name in request.undated:
        return True
    return any(
        file.uploaded
        and request.date
        and file.uploaded <= request.date
        and requirement.specifier.contains(file.version, prereleases=True)
        for file in package_sources.index.files(requirement.name)
    )


def _resolvable(
    package_sources: PackageSources,
    request: CompileRequest,
    kept: Sequence[str],
    more: Sequence[str],
) -> tuple[Sequence[str], CompileResult | None]:
    """`kept` and as many of `more` as resolve with it, by halves. The result is None if none do."""
    with suppress(Impossible):
        both = [*kept, *more]
        return both, pip_compile(package_sources, replace(request, requirements=both))
    if len(more) <= 1:
        return kept, None
    middle = len(more) // 2
    kept, first = _resolvable(package_sources, request, kept, more[:middle])
    kept, second = _resolvable(package_sources, request, kept, more[middle:])
    return kept, second or first


def _soonest(
    package_sources: PackageSources,
    request: CompileRequest,
    date: datetime.date,
    held: Mapping[str, str],
) -> CompileResult:
    """The result on the first of some later days that has one, or else today's."""
    for day in _days_after(date):
        with suppress(Impossible):
            return _holding(package_sources, replace(request, date=day), held)
    return _holding(package_sources, replace(request, date=None), held)


def _days_after(date: datetime.date) -> Iterator[datetime.date]:
    delay = _FIRST_DELAY
    while delay < datetime.date.today() - date:
        yield date + delay
        delay *= 2


def _holding(
    package_sources: PackageSources, request: CompileRequest, held: Mapping[str, str]
) -> CompileResult:
    """A result that moves none of the `held` versions, if there is one."""
    result = pip_compile(package_sources, request)
    # uv drops a preference as soon as the newest release of another package objects to it.
    if any(held.get(name, version) != version for name, version in result.versions.items()):
        with suppress(Impossible, BuildFailed):
            return pip_compile(
                package_sources,
                replace(request, constraints=[*request.constraints, *_pins(held)]),
            )
    return result


def _newer(
    package_sources: PackageSources,
    result: CompileResult,
    date: datetime.date,
    held: Mapping[str, str],
) -> frozenset[str]:
    """The packages that are not as `held`, and came out after the date."""
    moved = {
        name: version for name, version in result.versions.items() if held.get(name) != version
    }
    package_sources.index.fetch(moved)
    return frozenset(
        name
        for name, version in moved.items()
        if (package_sources.index.dates(name).get(Version(version)) or datetime.date.max) > date
    )


def _pins(versions: Mapping[str, str]) -> list[str]:
    return [f"{name}=={version}" for name, version in versions.items()]
