"""Resolving a stack's Python packages as they stood at its date."""

from __future__ import annotations

import datetime
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from envmatrix.errors import Impossible, Unavailable
from envmatrix.locking import requirements
from envmatrix.locking.compile import Answer, Question, ask
from envmatrix.locking.requirements import name_of, pin
from envmatrix.model import versions
from envmatrix.model.stack import NIGHTLY, Release, Stack
from envmatrix.sources.package_sources import PackageSources
from envmatrix.stacks import catalogue

_NEWER = "what you asked for needs newer packages than its date; its own are held"


def resolve(
    package_sources: PackageSources,
    stack: Stack,
    release: Release | None,
    python: str,
    interpreter: Path,
) -> tuple[Answer, list[str]]:
    """The packages, and notices of whatever had to give way."""
    attempts = _Attempts(
        package_sources, stack, release, Question(stack.name, python, interpreter, [])
    )
    failures = []
    for question, notices in attempts:
        try:
            answer = ask(package_sources, question)
        except Impossible as error:
            failures.append(error)
        else:
            sources = tuple(sorted((*answer.sources, *attempts.wanted.editables)))
            notices = (
                attempts.wanted.notices + notices + _on_undated(package_sources, stack, answer)
            )
            return replace(answer, sources=sources), notices
    raise failures[-1]


def _on_undated(package_sources: PackageSources, stack: Stack, answer: Answer) -> list[str]:
    """A notice of the packages that no index has a date for. It is an error if that is all."""
    index = package_sources.index
    needs_dates = stack.date and stack.version != NIGHTLY and answer.files and index.has_extras
    if needs_dates and not any(index.has_date(file.name, file.version) for file in answer.files):
        raise _no_dates(stack)
    if not answer.undated:
        return []
    listed = ", ".join(f"{name} {answer.versions[name]}" for name in answer.undated)
    return [f"no index gives a date for {listed}, which may be newer than the stack's date"]


def _no_dates(stack: Stack) -> Unavailable:
    return Unavailable(
        f"your package index gives no upload dates, which {stack.name} needs",
        "leave the date out, or use an index that has them",
    )


class _Attempts:
    """Ways to ask for a stack, from the most faithful to its date to the least."""

    def __init__(
        self,
        package_sources: PackageSources,
        stack: Stack,
        release: Release | None,
        blank: Question,
    ) -> None:
        self._package_sources = package_sources
        self._overrides = dict(stack.overrides)
        companions = {n: v for n, v in _companions(release).items() if n not in self._overrides}
        self.wanted = requirements.gather(
            package_sources, stack, blank.interpreter, companions | self._overrides
        )
        date, ceilings = _date(package_sources, stack, release)
        self._guards = [Requirement(f"{name}<={version}") for name, version in ceilings.items()]
        self._bare = replace(blank, date=date)
        self._tied: tuple[str, ...] = ()
        if release:
            known = catalogue.framework(release.framework)
            self._tied = known.tied
            self._guards += map(Requirement, () if stack.date else release.constraints)
            binaries = [name for name in known.binaries if name not in self._overrides]
            self._bare = replace(
                self._bare,
                requirements=[
                    f"{release.distribution}=={release.version}",
                    *(f"{name}=={release.binaries_from or release.version}" for name in binaries),
                    *known.needs,
                ],
                overrides=[pin(name, version) for name, version in companions.items()],
                excludes=[alias for alias in known.aliases if alias != release.distribution],
                undated=[release.distribution, *binaries, *companions],
            )

    def __iter__(self) -> Iterator[tuple[Question, list[str]]]:
        asked = self.wanted.requirements
        yield self._dated(asked), []
        if not (asked or self._overrides or self.wanted.constraints):
            return
        held = [f"{name}=={version}" for name, version in self._own().versions.items()]
        if self._bare.date or self._guards:
            yield self._undated(asked, held), [_NEWER]
        if tied := [r for r in asked if name_of(r) in self._tied and r.specifier]:
            loose = [requirements.loosened(r) if r in tied else r for r in asked]
            notices = [f"{requirement} gives way to what the release needs" for requirement in tied]
            yield self._dated(loose), notices
            yield self._undated(loose, held), [*notices, _NEWER]

    def _dated(self, asked: list[Requirement], constrained: bool = True) -> Question:
        pins = [pin(name, version) for name, version in self._overrides.items()]
        exempt = {*self._overrides, *(name_of(r) for r in asked if _is_exact(r))}
        guards = [guard for guard in self._guards if name_of(guard) not in exempt]
        return replace(
            self._bare,
            requirements=[*self._bare.requirements, *pins, *map(str, asked)],
            constraints=[*map(str, guards + self.wanted.constraints * constrained)],
            undated=[*self._bare.undated, *sorted(exempt)],
        )

    def _undated(self, asked: list[Requirement], held: list[str]) -> Question:
        limits = [*map(str, self.wanted.constraints)]
        return replace(self._dated(asked), date=None, constraints=limits, preferences=held)

    def _own(self) -> Answer:
        """The stack without the user's own packages, and if need be without its overrides."""
        try:
            return ask(self._package_sources, self._dated([], constrained=False))
        except Impossible:
            return ask(
                self._package_sources, replace(self._bare, constraints=[*map(str, self._guards)])
            )


def _is_exact(requirement: Requirement) -> bool:
    return any(bound.operator in ("==", "===") for bound in requirement.specifier)


def _companions(release: Release | None) -> dict[str, str]:
    if not release:
        return {}
    same_series = catalogue.framework(release.framework).same_series
    return dict.fromkeys(same_series, versions.series(release.version)) | dict(release.companions)


def _date(
    package_sources: PackageSources, stack: Stack, release: Release | None
) -> tuple[datetime.date | None, dict[str, str]]:
    """The date to resolve at, if the index can tell, and the recorded versions of that date."""
    if release:
        names, came_out = [release.distribution], release.date
    else:
        # With no framework, the stack is as old as the newest release that it names.
        names = [name for name, _ in stack.overrides]
        names += (name_of(Requirement(text)) for text in stack.dependencies.requirements)
        dates = (_newest_date(package_sources, name, version) for name, version in stack.overrides)
        came_out = max(filter(None, dates), default=None)
    date = stack.date or (came_out + catalogue.DEPENDENCY_DELAY if came_out else None)
    has_dates = date and any(any(package_sources.index.dates(name).values()) for name in names)
    # A nightly has its date in its version.
    if stack.date and names and not has_dates and stack.version != NIGHTLY:
        if not package_sources.index.has_extras:
            raise _no_dates(stack)
        has_dates = True  # another index may have them for the dependencies
    ceilings = catalogue.ceilings(release) if release and not stack.date else {}
    if release and not has_dates and not ceilings:
        package_sources.progress.notice(
            f"{stack.name}: the index gives no dates, so dependencies are today's"
        )
    return date if has_dates else None, ceilings


def _newest_date(package_sources: PackageSources, name: str, version: str) -> datetime.date | None:
    wanted = Requirement(pin(name, version)).specifier
    dates = package_sources.index.dates(name)
    return dates[max(matching)] if (matching := list(wanted.filter(dates))) else None
