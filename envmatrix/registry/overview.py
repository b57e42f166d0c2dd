"""Adding up a registry's records: what to use on each GPU, and what has changed lately."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from envmatrix.formats import run_records
from envmatrix.model import versions
from envmatrix.model.overview import (
    GpuAdvice,
    MeasuredStack,
    PushedUpgrade,
    Recent,
    Trend,
    TrendPoint,
)
from envmatrix.model.recorded_stack import RecordedStack
from envmatrix.model.registry import STABLE, Flag, Recommendation, Run, Tally
from envmatrix.registry import conditions, evidence, naming, recommendation, tags
from envmatrix.registry.finder import Finder
from envmatrix.registry.storage import Groups, RunQuery, Storage, VersionEntry

T = TypeVar("T")

_MAX_PASSED_OVER = 100


class Overview:
    """An overview is of the records of these groups. A server keeps its answers until a change."""

    def __init__(self, storage: Storage, groups: Groups) -> None:
        self._storage = storage
        self._groups = groups
        self._finder = Finder(storage, groups)

    def measured(self) -> tuple[MeasuredStack, ...]:
        """Every stack that has results, in no order."""

        def add_up() -> tuple[MeasuredStack, ...]:
            tallies = _by_stack(self._storage.tallies(self._groups))
            entries = self._storage.entries(self._groups, conditions.EVERY)
            pinned_keys = {key for entry in entries for key in entry.stack_keys}
            rest = {key: found for key, found in tallies.items() if key not in pinned_keys}
            return (*self._pinned(entries, tallies), *self._unpinned(rest))

        return self._remembered("measured", add_up)

    def recommend(self, hardware: str, driver: str | None) -> Recommendation:
        def add_up() -> tuple[MeasuredStack, ...]:
            tallies = _by_stack(self._storage.tallies(self._groups, hardware=hardware))
            entries = self._storage.entries(self._groups, conditions.EVERY)
            return tuple(self._pinned(entries, tallies))

        return self._best(self._remembered(("pinned", hardware), add_up), hardware, driver)

    def recommendations(self) -> tuple[GpuAdvice, ...]:
        """The advice for each GPU that has results, and then for each CPU."""
        return self._remembered("advice", lambda: tuple(self._advice()))

    def trends(self, name: str) -> tuple[Trend, ...]:
        """The results of a name's versions, for each model of GPU."""
        of_name = conditions.has_fact("name", naming.name(name))
        numbers: dict[str, list[int]] = {}
        for entry in self._storage.entries(self._groups, of_name):
            for key in entry.stack_keys:
                numbers.setdefault(key, []).append(entry.number)
        points: dict[str, list[TrendPoint]] = {}
        for result in self._storage.results(self._groups, numbers.keys()):
            own = points.setdefault(result.hardware, [])
            own += [TrendPoint(number, result) for number in numbers[result.stack_key]]
        return tuple(
            Trend(hardware, tuple(sorted(points[hardware], key=lambda point: point.number)))
            for hardware in sorted(points)
        )

    def recent(self, limit: int = 5) -> Recent:
        def find() -> Recent:
            flags = self._finder.flag_hits()[::-1][:limit]
            runs = self._storage.runs(RunQuery(groups=self._groups, limit=limit, upgrades=True))
            return Recent(flags, tuple(map(self._upgrade, runs)))

        return self._remembered(("recent", limit), find)

    def _remembered(self, question: Hashable, answer: Callable[[], T]) -> T:
        return self._storage.remembered((question, self._groups), answer)

    def _pinned(
        self, entries: Sequence[VersionEntry], tallies: dict[str, list[Tally]]
    ) -> Iterator[MeasuredStack]:
        copies: dict[str, list[VersionEntry]] = {}
        for entry in entries:
            if entry.stack_keys & tallies.keys():
                copies.setdefault(entry.checksum or entry.fingerprint, []).append(entry)
        tagged = self._tags({entry.name for entry in entries})
        flagged: dict[str, list[Flag]] = {}
        for flag, references in self._finder.all_hits().items():
            for reference in references:
                flagged.setdefault(reference, []).append(flag)
        for alike in copies.values():
            entry = _representative(alike, tagged)
            own = evidence.merged(t for key in entry.stack_keys for t in tallies.get(key, ()))
            yield MeasuredStack(
                title=own[0].title,
                reference=entry.reference,
                tags=tuple(tagged.get(entry.reference, ())),
                minimum_driver=entry.minimum_driver,
                flags=tuple(flagged.get(entry.reference, ())),
                tallies=own,
            )

    def _unpinned(self, tallies: dict[str, list[Tally]]) -> Iterator[MeasuredStack]:
        flags = self._finder.flags()
        stacks = self._storage.run_stacks() if flags and tallies else {}
        for key, own in tallies.items():
            hitting = (flag for flag in flags if key in stacks and flag.hits(stacks[key]))
            yield MeasuredStack(
                title=own[0].title, flags=tuple(hitting), tallies=evidence.merged(own)
            )

    def _tags(self, names: set[str]) -> dict[str, list[str]]:
        """The tags of each version that has any."""
        found: dict[str, list[str]] = {}
        for name, moves in self._storage.moves(names).items():
            for tag, number in sorted(tags.current(moves).items()):
                found.setdefault(f"{name}@{number}", []).append(tag)
        return found

    def _best(
        self, stacks: Iterable[MeasuredStack], hardware: str, driver: str | None
    ) -> Recommendation:
        """The first pinned stack in rank that draws no objection."""
        passed_over: dict[str, str] = {}
        for candidate in recommendation.ranked(stacks, hardware, driver):
            reference = candidate.stack.reference
            if reference and not candidate.objection:
                name, number = naming.reference(reference)
                pulled = self._storage.pin(name, int(number))
                assert pulled
                (version,) = self._finder.with_tags([pulled.version])
                return Recommendation(version, candidate.evidence, passed_over)
            if reference and candidate.objection and len(passed_over) < _MAX_PASSED_OVER:
                passed_over[reference] = candidate.objection
        return Recommendation(None, (), passed_over)

    def _advice(self) -> Iterator[GpuAdvice]:
        stacks: dict[str, list[MeasuredStack]] = {}
        drivers: dict[str, set[str]] = {}
        for stack in self.measured():
            for hardware in {tally.hardware for tally in stack.tallies}:
                stacks.setdefault(hardware, []).append(stack)
            for tally in stack.tallies:
                # A run on a cluster may have met several drivers.
                named = tally.driver.split(", ") if tally.driver else []
                drivers.setdefault(tally.hardware, set()).update(named)
        for hardware in sorted(stacks, key=lambda name: (not drivers[name], name)):
            if not drivers[hardware]:
                yield GpuAdvice(hardware, (), self._best(stacks[hardware], hardware, None))
            by_answer: dict[str | None, GpuAdvice] = {}
            for driver in sorted(drivers[hardware], key=versions.numbers):
                best = self._best(stacks[hardware], hardware, driver)
                answer = best.version.reference if best.version else None
                older = by_answer[answer].drivers if answer in by_answer else ()
                by_answer[answer] = GpuAdvice(hardware, (*older, driver), best)
            yield from by_answer.values()

    def _upgrade(self, run: Run) -> PushedUpgrade:
        stored = self._storage.run(run.id)
        assert stored
        changes = run_records.read(json.loads(stored[1])).pin_changes
        assert changes
        reference = None
        if changes.stack:
            same_stack = conditions.is_stack(RecordedStack.of(changes.stack))
            # An upgrade pushes its pin just before its run, and to the same group.
            copies = self._storage.entries((run.group,), same_stack)
            reference = copies[-1].reference if copies else None
        return PushedUpgrade(run=run, moved=changes.moved, held=changes.held, reference=reference)


def _by_stack(tallies: Iterable[Tally]) -> dict[str, list[Tally]]:
    found: dict[str, list[Tally]] = {}
    for tally in tallies:
        found.setdefault(tally.stack_key, []).append(tally)
    return found


def _representative(copies: Sequence[VersionEntry], tagged: dict[str, list[str]]) -> VersionEntry:
    """Of one stack's versions: the first that is stable, or the last with a tag, or the last."""
    with_tags = [entry for entry in copies if entry.reference in tagged]
    stable = (entry for entry in with_tags if STABLE in tagged[entry.reference])
    return next(stable, (with_tags or copies)[-1])
