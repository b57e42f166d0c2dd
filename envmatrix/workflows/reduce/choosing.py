"""Which finding of which run is reduced, and whether it still can be."""

from __future__ import annotations

import math
import os
from dataclasses import replace
from pathlib import Path

from envmatrix.analysis.reducing import scope
from envmatrix.errors import BadInput
from envmatrix.locking import existing
from envmatrix.measure import scripts
from envmatrix.model.lock import ExistingLock, Lock
from envmatrix.model.progress import Progress
from envmatrix.model.reduction import ReductionSubject
from envmatrix.model.results import PastRun
from envmatrix.model.secrets import MASK
from envmatrix.store import subjects
from envmatrix.store.home import Home
from envmatrix.store.runs import past_runs as all_runs
from envmatrix.workflows import past_runs

_OTHERWISE = "`envmatrix report -o bug.md` writes the finding up as it is"


def run(home: Home, name: str | None) -> PastRun:
    """The run of that name, or the last one that looked for findings."""
    if name:
        return past_runs.find(home, name)
    searches = [one for one in all_runs(home) if one.answer and subjects.are_kept(Path(one.path))]
    if not searches:
        raise BadInput(
            "no bisect or upgrade has left a finding on this machine",
            "run `envmatrix bisect --from STACK --to STACK --workload FILE` first",
        )
    return max(searches, key=lambda one: Path(one.path, "run.json").stat().st_mtime)


def subject(past: PastRun, number: int | None, progress: Progress) -> ReductionSubject:
    """The finding with that number, or the worst that can be reduced."""
    found = _findings(past)
    if number and number > len(found):
        raise BadInput(f"run {past.run} has no finding {number}", f"its last is {len(found)}")
    ranked = [found[number - 1]] if number else sorted(found, key=_size, reverse=True)
    chosen = next((one for one in ranked if not _obstacle(one)), ranked[0])
    if obstacle := _obstacle(chosen):
        raise BadInput(obstacle, _OTHERWISE)
    if len(found) > 1 and not number:
        progress.notice(
            f"Taking finding {found.index(chosen) + 1} of {len(found)}, in "
            f"{chosen.change.workload.name} at {chosen.after.name}; --finding N takes another"
        )
    _check_is_there(chosen)
    for lock in (chosen.before, chosen.after):
        _check_is_unchanged(lock)
    return replace(
        _as_script(chosen), before=_unmasked(chosen.before), after=_unmasked(chosen.after)
    )


def _findings(past: PastRun) -> list[ReductionSubject]:
    try:
        found = subjects.load(Path(past.path))
    except ValueError as error:
        raise BadInput(f"the findings of run {past.run} are damaged: {error}") from None
    if found is None and not past.answer:
        raise BadInput(f"run {past.run} has not finished", "the same command goes on from there")
    if found is None:
        raise BadInput(
            f"run {past.run} has kept no findings",
            "name a bisect or an upgrade; one from an earlier envmatrix must be run again",
        )
    if not found:
        raise BadInput(
            f"run {past.run} found nothing to reduce", "`envmatrix list` shows the other runs"
        )
    return found


def _size(subject: ReductionSubject) -> float:
    ratio = subject.change.ratio
    return abs(math.log(ratio.value)) if ratio else math.inf


def _obstacle(subject: ReductionSubject) -> str | None:
    change = subject.change
    return scope.obstacle(
        change.kind, change.failure, subject.before.summary, subject.after.summary
    )


def _check_is_there(subject: ReductionSubject) -> None:
    workload = subject.change.workload
    for path in filter(None, (workload.path, subject.setting.folder)):
        if not workload.is_built_in and not Path(path).exists():
            raise BadInput(f"{path} is gone, and the run needs it", "put it back, or bisect again")
    if workload.command and any(MASK in word for word in workload.command.arguments):
        raise BadInput(
            "the run's command had a secret, which was not stored",
            "pass it in a variable, and bisect again",
        )


def _check_is_unchanged(lock: Lock) -> None:
    """An environment of the user's own is used in place, and the report must name what it has."""
    if not isinstance(lock, ExistingLock):
        return
    installed = dict(existing.inspect(lock.existing).installed)
    for name, version in lock.installed:
        if installed.get(name) != version:
            raise BadInput(
                f"{lock.name} has changed since the run: it no longer has {name} {version}",
                "put that back, or bisect again",
            )


def _as_script(subject: ReductionSubject) -> ReductionSubject:
    """A command that was timed from outside can still be recorded from inside."""
    workload = subject.change.workload
    if workload.is_opaque:
        workload = scripts.read(workload, Path(subject.setting.folder))
    return replace(subject, change=replace(subject.change, workload=workload))


def _unmasked(lock: Lock) -> Lock:
    """A stack's secret was not stored. It is taken from the shell, or else left out."""
    values = ((name, os.environ.get(name) if MASK in own else own) for name, own in lock.variables)
    return replace(lock, variables=tuple((name, own) for name, own in values if own is not None))
