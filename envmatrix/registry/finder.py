"""Finding the versions and flags that one caller may see."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from envmatrix.model.recorded_stack import stack_keys
from envmatrix.model.registry import Flag, FlagHits, Version, VersionPage
from envmatrix.registry import conditions, naming, tags
from envmatrix.registry.search import Hit, VersionSearch
from envmatrix.registry.storage import Groups, Storage, VersionQuery

PAGE_SIZE = 50


class Finder:
    """A finder reads a storage for these groups, and adds each version's tags and flags."""

    def __init__(self, storage: Storage, groups: Groups) -> None:
        self._storage = storage
        self._groups = groups

    def search(self, text: str, *, latest: bool, after: str | None) -> VersionPage:
        search = VersionSearch(text, self)
        query = self._query(after)
        page = self._page(
            replace(query, condition=search.condition, latest=latest or search.wants_latest)
        )
        if not text.strip():
            return page
        hits = self._hits(page.versions, with_hardware=search.wants_hardware)
        return replace(page, matches={hit.version.reference: search.matches(hit) for hit in hits})

    def history(self, name: str, after: str | None) -> VersionPage:
        return self._page(replace(self._query(after), name=name))

    def flags(self) -> tuple[Flag, ...]:
        """A release's flag is for the whole lab, and a version's for those who may read it."""
        groups = self._groups
        return tuple(
            flag
            for flag in self._storage.flags()
            if not flag.fingerprint or groups is None or flag.target.partition("/")[0] in groups
        )

    def flagged(self, found: Sequence[Version]) -> dict[str, tuple[int, ...]]:
        """For each of the versions that any flag hits, the ids of those flags."""
        flags = self.flags() if found else ()
        every = {v.reference: tuple(f.id for f in flags if f.hits(v.stack)) for v in found}
        return {reference: ids for reference, ids in every.items() if ids}

    def all_hits(self) -> dict[Flag, list[str]]:
        """Each flag, with all the versions that it hits, by name and then newest first."""

        def hit_by(flag: Flag) -> list[str]:
            entries = self._storage.entries(self._groups, conditions.is_hit_by(flag))
            entries.sort(key=lambda entry: (entry.name, -entry.number))
            return [entry.reference for entry in entries]

        return self._storage.remembered(
            ("hits", self._groups), lambda: {flag: hit_by(flag) for flag in self.flags()}
        )

    def flag_hits(self) -> tuple[FlagHits, ...]:
        return tuple(
            FlagHits(flag, tuple(references[:PAGE_SIZE]), len(references))
            for flag, references in self.all_hits().items()
        )

    def has_component(self, component: str) -> bool:
        return self._storage.has_keyword(conditions.has_component(component))

    def hardware(self) -> Collection[str]:
        groups = self._groups
        return self._storage.remembered(("GPUs", groups), lambda: self._storage.hardware(groups))

    def with_tags(self, found: Sequence[Version]) -> tuple[Version, ...]:
        moves = self._storage.moves({version.name for version in found})
        return tuple(tags.attach(version, tags.current(moves[version.name])) for version in found)

    def _query(self, after: str | None) -> VersionQuery:
        last_shown = None
        if after:
            name, number = naming.reference(after)
            last_shown = (name, naming.position(number))
        # One version more than a page tells whether another page follows.
        return VersionQuery(groups=self._groups, limit=PAGE_SIZE + 1, after=last_shown)

    def _page(self, query: VersionQuery) -> VersionPage:
        found = self._storage.versions(query)
        page = self.with_tags(found[:PAGE_SIZE])
        following = page[-1].reference if len(found) > PAGE_SIZE else None
        return VersionPage(page, following, flagged=self.flagged(page))

    def _hits(self, found: Sequence[Version], *, with_hardware: bool) -> list[Hit]:
        if not with_hardware:
            return [Hit(version, ()) for version in found]
        keys = [stack_keys(version.stack) for version in found]
        tallies = self._storage.tallies(self._groups, stack_keys=set().union(*keys))
        return [
            Hit(version, {tally.hardware for tally in tallies if tally.stack_key in own})
            for version, own in zip(found, keys, strict=True)
        ]
