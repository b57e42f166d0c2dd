"""Which components carry an upgrade's change: the hybrids to measure, and the causes by name."""

from __future__ import annotations

from envmatrix.analysis.causes import CauseSearch, Culprit, Swaps
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.symptom import Symptom, narrowest_span
from envmatrix.locking.differences import Differences
from envmatrix.locking.hybrids import Hybrids
from envmatrix.measure.session import Session
from envmatrix.model.results import Cause, Upgrade

_Release = tuple[str, str]
"""A component, and one of its versions."""


class ComponentSearch:
    """This builds the hybrids that `CauseSearch` asks for, and names the culprits that it finds.

    Both stacks of the upgrade must be built.
    """

    def __init__(self, session: Session, criteria: Criteria, upgrade: Upgrade) -> None:
        builder = session.testbed.builder
        locks = (session.pool.locks[upgrade.before], session.pool.locks[upgrade.after])
        folders = [builder.packages(lock) for lock in locks]
        self._pool = session.pool
        self._upgrade = upgrade
        components = session.testbed.resolver.components
        self._differences = Differences(
            locks, folders, builder.device, components.conda_ends(locks)
        )
        self._hybrids = Hybrids(components, self._differences)
        self._symptom = Symptom(session, criteria, upgrade)
        self._numbers: dict[tuple[Swaps, _Release | None], int] = {}  # of the hybrids, in the pool

    @property
    def hybrids_tried(self) -> int:
        return len(set(self._numbers.values()))

    @property
    def is_unsure(self) -> bool:
        """Whether noise left some hybrid's share of the change undecided."""
        return self._symptom.is_unsure

    def causes(self, *, narrow: bool = True) -> tuple[Cause, ...]:
        """With `narrow`, each cause's releases between the two stacks are searched too."""
        differences = self._differences
        search = CauseSearch(differences.needs(), self._stack, self._symptom, differences.framework)
        return tuple(self._cause(culprit, narrow=narrow) for culprit in search.culprits())

    def _stack(self, swaps: Swaps, release: _Release | None = None) -> int:
        """The earlier stack with these components of the later one, and one other `release`."""
        if not release and not swaps:
            return self._upgrade.before
        if not release and len(swaps) == len(self._differences.changed):
            return self._upgrade.after
        if (swaps, release) not in self._numbers:
            number = self._pool.add_lock(lambda: self._hybrids.lock(swaps, release))
            self._numbers[swaps, release] = number
        return self._numbers[swaps, release]

    def _cause(self, culprit: Culprit, *, narrow: bool) -> Cause:
        name = self._main_component(culprit.unit)
        before, after = self._differences.changed[name]
        if narrow:
            before, after = self._versions_around(name, culprit)
        return Cause(
            component=name,
            before=self._differences.shown(name, before),
            after=self._differences.shown(name, after),
            share=culprit.share,
            inseparable=tuple(sorted(culprit.unit - {name})),
            only_with=tuple(sorted(map(self._main_component, culprit.partners))),
        )

    def _main_component(self, unit: Swaps) -> str:
        """Of components that move together: the framework, or else one that both stacks have."""
        differences = self._differences

        def rank(name: str) -> tuple[bool, bool, str]:
            return name != differences.framework, None in differences.changed[name], name

        return min(unit, key=rank)

    def _versions_around(self, name: str, culprit: Culprit) -> tuple[str | None, str | None]:
        """A component's last good version and its first bad one."""
        before, after = self._differences.changed[name]
        between = self._hybrids.releases(name) if len(culprit.unit) == 1 else []
        if not between:
            return before, after
        versions = [before, *between, after]

        def stack_at(position: int) -> int:
            if position == 0:
                return self._stack(culprit.context)
            if position == len(versions) - 1:
                return self._stack(culprit.context | culprit.unit)
            return self._stack(culprit.context, (name, between[position - 1]))

        good, bad = narrowest_span(self._symptom, len(versions), stack_at)
        return versions[good], versions[bad]
