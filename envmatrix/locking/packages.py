"""Resolving a stack's Python packages as they stood at its date."""

from __future__ import annotations

import datetime
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from envmatrix.errors import Impossible, Unavailable
from envmatrix.locking import wishes
from envmatrix.locking.compile import Answer, Question, ask
from envmatrix.locking.supply import Supply
from envmatrix.locking.wishes import name_of, pin
from envmatrix.matrix import catalogue
from envmatrix.model import versions
from envmatrix.model.stack import NIGHTLY, Release, Stack


def resolve(
    supply: Supply, stack: Stack, release: Release | None, python: str, interpreter: Path
) -> tuple[Answer, list[str]]:
    """The packages, and notices of whatever had to give way."""
    overrides = dict(stack.overrides)
    companions = {n: v for n, v in _companions(release).items() if n not in overrides}
    wanted = wishes.gather(supply, stack, interpreter, companions | overrides)
    date, ceilings = _date(supply, stack, release)
    known = catalogue.framework(release.framework) if release else None
    base = Question(
        stack.name,
        python,
        interpreter,
        [f"{release.distribution}=={release.version}"] if release else [],
        overrides=[pin(name, version) for name, version in companions.items()],
        excludes=[a for a in known.aliases if a != release.distribution]
        if known and release
        else [],
        date=date,
        undated=[release.distribution, *companions] if release else [],
    )
    guards = (
        [Requirement(text) for text in release.constraints if not stack.date] if release else []
    )
    guards += [Requirement(f"{name}<={version}") for name, version in ceilings.items()]

    def attempts() -> Iterator[tuple[Question, list[str]]]:
        """From the most faithful to the date to the least."""
        pins = [pin(name, version) for name, version in overrides.items()]
        pinned = {*overrides, *(name_of(r) for r in wanted.requirements if _is_exact(r))}
        limits = [*map(str, wanted.constraints)]
        kept = [str(guard) for guard in guards if name_of(guard) not in pinned]
        full = replace(
            base,
            requirements=[*base.requirements, *pins, *map(str, wanted.requirements)],
            constraints=limits + kept,
            undated=[*base.undated, *pinned],
        )
        yield full, []
        if full.requirements == base.requirements and not limits:
            return
        try:  # the stack as it is without the user's own packages
            named = [*base.requirements, *pins]
            own = ask(supply, replace(full, requirements=named, constraints=kept)).versions
        except Impossible:
            own = ask(supply, replace(base, constraints=[*map(str, guards)])).versions
        held = [f"{name}=={version}" for name, version in own.items()]
        undated = replace(full, date=None, constraints=limits, preferences=held)
        newer = ["what you asked for needs newer packages than its date; its own are held"]
        if date or ceilings:
            yield undated, newer
        tied = [
            r for r in wanted.requirements if known and name_of(r) in known.tied and r.specifier
        ]
        if tied:
            loose = [str(wishes.loosened(r) if r in tied else r) for r in wanted.requirements]
            loose = [*base.requirements, *pins, *loose]
            notices = [f"{requirement} gives way to what the release needs" for requirement in tied]
            dated = [name for name in full.undated if name not in map(name_of, tied)]
            yield (
                replace(
                    full,
                    requirements=loose,
                    constraints=[*limits, *map(str, guards)],
                    undated=dated,
                ),
                notices,
            )
            yield replace(undated, requirements=loose), notices + newer

    failures = []
    for question, notices in attempts():
        try:
            answer = ask(supply, question)
        except Impossible as error:
            failures.append(error)
        else:
            sources = tuple(sorted((*answer.sources, *wanted.editables)))
            return replace(answer, sources=sources), wanted.notices + notices
    raise failures[-1]


def _is_exact(requirement: Requirement) -> bool:
    return any(bound.operator in ("==", "===") for bound in requirement.specifier)


def _companions(release: Release | None) -> dict[str, str]:
    if not release:
        return {}
    in_step = catalogue.framework(release.framework).in_step
    return dict.fromkeys(in_step, versions.series(release.version)) | dict(release.companions)


def _date(
    supply: Supply, stack: Stack, release: Release | None
) -> tuple[datetime.date | None, dict[str, str]]:
    """The date to resolve at, if the index can tell, and the recorded versions of that date."""
    if release:
        names, came_out = [release.distribution], release.date
    else:
        # With no framework, the stack is as old as the newest release that it names.
        names = [name for name, _ in stack.overrides]
        names += (name_of(Requirement(text)) for text in stack.dependencies.requirements)
        dates = (_newest_date(supply, name, version) for name, version in stack.overrides)
        came_out = max(filter(None, dates), default=None)
    date = stack.date or (came_out + catalogue.SETTLING if came_out else None)
    has_dates = date and any(any(supply.index.dates(name).values()) for name in names)
    # A nightly has its date in its version.
    if stack.date and names and not has_dates and stack.version != NIGHTLY:
        raise Unavailable(
            f"your package index gives no upload dates, which {stack.name} needs",
            "leave the date out, or use an index that has them",
        )
    ceilings = catalogue.ceilings(release) if release and not stack.date else {}
    if release and not has_dates and not ceilings:
        supply.progress.say(f"{stack.name}: the index gives no dates, so dependencies are today's")
    return date if has_dates else None, ceilings


def _newest_date(supply: Supply, name: str, version: str) -> datetime.date | None:
    wanted = Requirement(pin(name, version)).specifier
    dates = supply.index.dates(name)
    return dates[max(matching)] if (matching := list(wanted.filter(dates))) else None
