"""From a matrix to its stacks, and the combinations left out."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from dataclasses import dataclass, replace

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
    kept = []
    excluded = []
    for entry in _combinations(matrix):
        if rule := _excluding_rule(entry, matrix.exclude):
            excluded.append(Exclusion(rules.as_asked(_stack(entry)), f"excluded at {rule.place}"))
        else:
            kept.append(entry)
    kept, added = _include(matrix, kept)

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


def _excluding_rule(entry: MatrixEntry, exclude: list[MatrixEntry]) -> MatrixEntry | None:
    if not exclude:
        return None
    known = _full_versions(entry)
    return next((rule for rule in exclude if _agrees(rule, known)), None)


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


def _agrees(rule: MatrixEntry, known: dict[str, str], axes: Collection[str] = AXES) -> bool:
    """Whether every version that a rule gives on these axes is among the known ones."""
    return all(
        axis in known and _same(value.text, known[axis])
        for axis, value in rule.values.items()
        if axis in axes
    )


def _same(wanted: str, version: str) -> bool:
    return versions.matches(wanted, version) if versions.is_dotted(wanted) else wanted == version


def _include(
    matrix: Matrix, kept: list[MatrixEntry]
) -> tuple[list[MatrixEntry], list[MatrixEntry]]:
    """The combinations with `include` applied, and the entries that are stacks of their own.

    As in GitHub Actions, an entry extends each combination whose axes it does not contradict, and
    is a stack of its own if there is none.
    """
    if not matrix.include:
        return kept, []
    known = [_full_versions(entry) for entry in kept]
    axes = set(matrix.axes)
    if axes & PREFIXES.keys():  # another framework contradicts a combination's own
        axes.update(PREFIXES)
    added = []
    for rule in matrix.include:
        fitting = [i for i, values in enumerate(known) if _agrees(rule, values, axes)]
        for i in fitting:
            on_axes = {key: kept[i].values[key] for key in matrix.axes}
            kept[i] = _extended(kept[i], replace(rule, values=rule.values | on_axes))
        if not fitting:
            added.append(_extended(matrix.shared, rule))
    return kept, added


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
