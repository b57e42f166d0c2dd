"""What a finished search means: which packages moved, which holds stand, and which have ended."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from packaging.version import Version

from envmatrix.analysis.changes import changes
from envmatrix.analysis.judge import Criteria
from envmatrix.measure.session import Session
from envmatrix.measure.table import tabulate
from envmatrix.model.lock import Lock
from envmatrix.model.pin import Change
from envmatrix.model.results import Bisection
from envmatrix.model.upgrading import Held
from envmatrix.workflows.bisect.device import with_placements
from envmatrix.workflows.bisect.whole_run import WholeRunReview
from envmatrix.workflows.upgrade.search import PINNED, SafeSetSearch


def moved(pinned: Lock, taken: Lock) -> tuple[Change, ...]:
    return changes(_components(pinned), _components(taken))


def still_held(held: Iterable[Held], taken: Lock) -> tuple[Held, ...]:
    """The holds that keep a package of this lock from a newer release."""
    standing = []
    for one in held:
        version = taken.versions.get(one.hold.component)
        ahead = tuple(v for v in one.hold.skipped if Version(v) > Version(version or "0"))
        if ahead:
            standing.append(replace(one, hold=replace(one.hold, version=version, skipped=ahead)))
    return tuple(sorted(standing, key=lambda one: one.hold.component))


def waiting(taken: Lock, newest: Lock, held: Iterable[Held]) -> tuple[Change, ...]:
    """The innocent packages whose newest releases need a newer release of a held one."""
    names = {one.hold.component for one in held}
    return tuple(
        change
        for change in changes(taken.versions, newest.versions)
        if change.component not in names and change.before and change.after
        if Version(change.after) > Version(change.before)
    )


def as_bisection(session: Session, criteria: Criteria, search: SafeSetSearch) -> Bisection:
    """The run in the form of a bisect's, so that `report`, `reduce` and the registry take it."""
    last = search.sets[-1]
    found = [held.finding for held in search.held.values() if held.finding]
    if search.unexplained:
        found.append(search.unexplained)
    review = WholeRunReview(session, criteria, last.path, last.verdict)
    is_cleared = not last.verdict.findings  # else its notes are of a set that was not taken
    verdict = replace(
        last.verdict,
        answer="regression" if found else last.verdict.answer,
        findings=tuple(found),
        upgrades=tuple(upgrade for one in search.sets for upgrade in one.verdict.upgrades),
        asides=last.verdict.asides if is_cleared else (),
        side_changes=review.side_changes() if is_cleared else (),
    )
    path = (PINNED, *(one.path[-1] for one in search.sets))
    ends = [number for f in found for number in (f.upgrade.before, f.upgrade.after)]
    return Bisection(
        verdict=with_placements(verdict, session.evidence),
        table=tabulate(session, dict.fromkeys([*path, *ends]), review.notes()),
        find="regression",
        threshold=criteria.threshold,
        is_cut_short=search.is_cut_short,
        path=path,
    )


def _components(lock: Lock) -> dict[str, str | None]:
    summary = lock.summary
    return {**lock.versions, "cuda": summary.cuda, "cudnn": summary.cudnn}
