"""Searching for the newest set of releases that is no worse than the pinned one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.search import Search
from envmatrix.analysis.symptom import OutOfBudget
from envmatrix.measure.searching import Searched, run_search
from envmatrix.measure.session import Session
from envmatrix.model.pin import Hold
from envmatrix.model.results import Finding, worst_first
from envmatrix.model.upgrading import Held
from envmatrix.workflows.upgrade.allowed import AllowedLocks
from envmatrix.workflows.upgrade.holds import HoldSearch, named_with

# The numbers of the two stacks that a session starts with, and their names.
PINNED = 0
NEWEST = 1
PINNED_NAME = "the pin"
NEWEST_NAME = "the newest stack"


class SafeSetSearch:
    """This search measures a set beside the pin, holds what made it worse, and measures again.

    So the set that it ends on was measured as a whole, whatever was learned of its parts.
    """

    def __init__(
        self, session: Session, criteria: Criteria, allowed: AllowedLocks, holds: Iterable[Hold]
    ) -> None:
        self.held = {hold.component: Held(hold) for hold in holds}
        self.sets: list[Searched] = []  # each of one set beside the pin
        self.unexplained: Finding | None = None
        self.is_cut_short = False
        self.hybrids = 0
        self._session = session
        self._criteria = criteria
        self._allowed = allowed

    def run(self) -> int | None:
        """The number of the safe stack, which may be the pinned one. None if it is not known."""
        number = NEWEST
        while number != PINNED:
            searched = run_search(self._session, Search.of_pair(PINNED, number, self._criteria))
            self.sets.append(searched)
            self.is_cut_short = searched.is_cut_short
            if not searched.verdict.findings:
                return number if searched.verdict.answer == "none" else None
            worst = worst_first(searched.verdict.findings)[0]
            number = self._next_set() if self._hold_causes(worst) else number
            if any(number in earlier.path[1:] for earlier in self.sets):
                self.unexplained = worst
                return None
        return PINNED

    @property
    def _holds(self) -> dict[str, Hold]:
        return {name: held.hold for name, held in self.held.items()}

    def _hold_causes(self, finding: Finding) -> bool:
        search = HoldSearch(self._session, self._criteria, self._allowed, finding, self._holds)
        found = []
        try:
            found = list(search.holds())
        except OutOfBudget:
            self.is_cut_short = True
        self.hybrids += search.hybrids_tried
        self.held |= {held.hold.component: held for held in found}
        return bool(found)

    def _next_set(self) -> int:
        lock = self._allowed.newest(self._holds.values())
        name = named_with(NEWEST_NAME, {held: lock.versions.get(held) for held in self.held})
        return self._session.pool.add_lock(lambda: replace(lock, name=name))
