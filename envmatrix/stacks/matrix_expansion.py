"""From a matrix to its stacks, and the combinations left out."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce

from envmatrix.errors import BadInput, Impossible
from envmatrix.model import versions
from envmatrix.model.results import Exclusion
from envmatrix.model.stack import PREFIXES, Dependencies, Stack, StackSummary
from envmatrix.stacks import requirements, rules
from envmatrix.stacks.matrix_file import AXES, Matrix, MatrixEntry
from envmatrix.stacks.names import COMPONENTS


@dataclass(frozen=True)
class Expansion:
    """An expansion holds the stacks of a matrix, and the combinations that it left out."""

    stacks: tuple[Stack, ...]
    excluded: tuple[Exclusion, ...]


def expand(matrix: Matrix) -> Expansion:
    """Cross the axes, apply `exclude` and then `include`, and leave out what cannot work."""
    kept, added, excluded = _apply_rules(matrix)

    # Two entries may come to the same versions under different names. The first is kept.
    distinct: dict[tuple[StackSummary, Dependencies], Stack] = {}
    errors = []
    for position, entry in enumerate(kept + added):
        stack = _stack(entry)
        try:
            summary = rules.summarise(stack)
        except BadInput as error:
            errors.append(error.at(_place_of(error, entry)))
            # The user wrote an included stack out in full, so leaving it out would hide a mistake.
            is_included = position >= len(kept)
            if is_included or not isinstance(error, Impossible):
                raise errors[-1] from None
            excluded.append(Exclusion(rules.as_asked(stack), error.message))
        else:
            distinct.setdefault((replace(summary, name=""), stack.dependencies), stack)
    if distinct:
        return Expansion(tuple(distinct.values()), tuple(excluded))
    if errors:
        raise errors[0]
    raise BadInput(f"{matrix.exclude[0].place}: every combination is excluded", "remove an entry")


def _combinations(matrix: Matrix) -> list[MatrixEntry]:
    if not matrix.axes:
        return []
    return [
        replace(matrix.shared, values=dict(zip(matrix.axes, values, strict=True)))
        for values in itertools.product(*matrix.axes.values())
    ]


def _apply_rules(matrix: Matrix) -> tuple[list[MatrixEntry], list[MatrixEntry], list[Exclusion]]:
    """The combinations that stay, the entries that are stacks of their own, and the exclusions.

    As in GitHub Actions, an entry of `include` extends each combination whose axes it does not
    contradict, and is a stack of its own if there is none.
    """
    axes = set(matrix.axes)
    if axes & PREFIXES.keys():  # another framework contradicts a combination's own
        axes.update(PREFIXES)
    exclude = _Rules(matrix.exclude, AXES)
    include = _Rules(matrix.include, axes)
    kept = []
    excluded = []
    used: set[int] = set()
    for entry in _combinations(matrix):
        known = _full_versions(entry) if matrix.exclude or matrix.include else {}
        if excluding := exclude.fitting(known):
            reason = f"excluded at {matrix.exclude[min(excluding)].place}"
            excluded.append(Exclusion(rules.as_asked(_stack(entry)), reason))
        elif extending := include.fitting(known):
            rule = include.merged(extending)
            kept.append(_extended(entry, replace(rule, values=rule.values | entry.values)))
            used |= extending
        else:
            kept.append(entry)
    unused = [rule for number, rule in enumerate(matrix.include) if number not in used]
    return kept, [_extended(matrix.shared, rule) for rule in unused], excluded


class _Rules:
    """The entries of `include` or `exclude`, by number.

    Each version is held against them once, and not once for every combination that has it.
    """

    def __init__(self, entries: Sequence[MatrixEntry], axes: Collection[str]) -> None:
        self._entries = entries
        self._axes = {axis for entry in entries for axis in entry.values if axis in axes}
        self._allowing = cache(self._find_allowing)
        self.merged = cache(self._merge)

    def fitting(self, known: dict[str, str]) -> frozenset[int]:
        """The entries whose every version on these axes is among the known ones."""
        every = frozenset(range(len(self._entries)))
        return every.intersection(*(self._allowing(axis, known.get(axis)) for axis in self._axes))

    def _find_allowing(self, axis: str, version: str | None) -> frozenset[int]:
        return frozenset(
            number
            for number, entry in enumerate(self._entries)
            if axis not in entry.values or (version and _same(entry.values[axis].text, version))
        )

    def _merge(self, numbers: frozenset[int]) -> MatrixEntry:
        """One entry that does what these do in their order."""
        return reduce(_extended, (self._entries[number] for number in sorted(numbers)))


def _full_versions(entry: MatrixEntry) -> dict[str, str]:
    """An entry's version on each axis, with those that it leaves to the catalogue filled in."""
    stack = _stack(entry)
    try:
        summary = rules.summarise(stack)
    except BadInput:
        summary = rules.as_asked(stack)
    found = {axis: getattr(summary, axis) for axis in COMPONENTS}
    if summary.framework:
        found[summary.framework] = summary.version
    return {axis: version for axis, version in found.items() if version}


def _same(wanted: str, version: str) -> bool:
    return versions.matches(wanted, version) if versions.is_dotted(wanted) else wanted == version


def _extended(entry: MatrixEntry, rule: MatrixEntry) -> MatrixEntry:
    return MatrixEntry(
        values=entry.values | rule.values,
        place=rule.place,
        packages=tuple(dict.fromkeys(entry.packages + rule.packages)),
        variables=tuple(dict(entry.variables + rule.variables).items()),
    )


def _stack(entry: MatrixEntry) -> Stack:
    values = {key: value.text for key, value in entry.values.items()}
    framework = next((name for name in PREFIXES if name in values), None)
    if not framework and "python" not in values:
        raise BadInput(f"{entry.place}: this stack has no framework or python", "add one of them")
    return Stack(
        framework=framework,
        version=values[framework] if framework else None,
        python=values.get("python"),
        cuda=values.get("cuda"),
        cudnn=values.get("cudnn"),
        driver=values.get("driver"),
        variables=tuple(sorted(entry.variables)),
        dependencies=requirements.of_packages(entry.packages),
    )


def _place_of(error: BadInput, entry: MatrixEntry) -> str:
    """The line of the value that an error is about."""
    about = error.message.lower()
    named = (key for key in ("driver", "cudnn", "cuda", "python") if key in about)
    return next((entry.values[key].place for key in named if key in entry.values), entry.place)
