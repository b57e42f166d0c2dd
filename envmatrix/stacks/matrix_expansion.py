"""From a matrix to its stacks, and the combinations left out."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from dataclasses import dataclass, replace

from envmatrix.errors import BadInput, Impossible
from envmatrix.model import versions
from envmatrix.model.results import Exclusion
from envmatrix.model.stack import PREFIXES, Dependencies, Stack
from envmatrix.stacks import rules
from envmatrix.stacks.matrix_file import AXES, Matrix, MatrixEntry


@dataclass(frozen=True)
class Expansion:
    stacks: tuple[Stack, ...]
    excluded: tuple[Exclusion, ...]


def expand(matrix: Matrix) -> Expansion:
    """Cross the axes, apply `exclude` and then `include`, and leave out what cannot work."""
    crossed = [
        replace(matrix.shared, values=dict(zip(matrix.axes, values, strict=True)))
        for values in (itertools.product(*matrix.axes.values()) if matrix.axes else ())
    ]
    kept, excluded = [], []
    for entry in crossed:
        if rule := _excluding(entry, matrix.exclude):
            excluded.append(Exclusion(rules.as_asked(_stack(entry)), f"excluded at {rule.place}"))
        else:
            kept.append(entry)
    kept, added = _include(matrix, kept)

    stacks: dict[object, Stack] = {}
    refusals = []
    for position, entry in enumerate(kept + added):
        stack = _stack(entry)
        try:
            summary = rules.summarise(stack)
        except BadInput as error:
            refusals.append(error.at(_place_of(error, entry)))
            # The user wrote an included stack out in full, so leaving it out would hide a mistake.
            if position >= len(kept) or not isinstance(error, Impossible):
                raise refusals[-1] from None
            excluded.append(Exclusion(rules.as_asked(stack), error.message))
        else:
            stacks.setdefault((replace(summary, name=""), stack.dependencies), stack)
    if not stacks:
        raise (
            refusals[0]
            if refusals
            else BadInput(
                f"{matrix.exclude[0].place}: every combination is excluded", "remove an entry"
            )
        )
    return Expansion(tuple(stacks.values()), tuple(excluded))


def _excluding(entry: MatrixEntry, exclude: list[MatrixEntry]) -> MatrixEntry | None:
    if not exclude:
        return None
    known = _settled(entry)
    return next((rule for rule in exclude if _agrees(rule, known)), None)


def _settled(entry: MatrixEntry) -> dict[str, str]:
    """An entry's versions, with those that it leaves to the catalogue filled in."""
    stack = _stack(entry)
    try:
        summary = rules.summarise(stack)
    except BadInput:
        summary = rules.as_asked(stack)
    found = {key: getattr(summary, key) for key in ("python", "cuda", "cudnn", "driver")}
    return {k: v for k, v in (found | {summary.framework or "": summary.version}).items() if v}


def _agrees(rule: MatrixEntry, known: dict[str, str], axes: Collection[str] = AXES) -> bool:
    return all(
        key in known and _same(value.text, known[key])
        for key, value in rule.values.items()
        if key in axes
    )


def _same(wanted: str, version: str) -> bool:
    return versions.matches(wanted, version) if versions.is_dotted(wanted) else wanted == version


def _include(
    matrix: Matrix, kept: list[MatrixEntry]
) -> tuple[list[MatrixEntry], list[MatrixEntry]]:
    """As in GitHub Actions: an entry extends each combination whose axes it does not contradict,
    and is a stack of its own if there is none."""
    known = [_settled(entry) for entry in kept] if matrix.include else []
    added = []
    for rule in matrix.include:
        # Another framework contradicts a combination's own.
        axes = {*matrix.axes, *(PREFIXES if matrix.axes.keys() & PREFIXES else ())}
        fitting = [i for i, values in enumerate(known) if _agrees(rule, values, axes)]
        for i in fitting:
            on_axes = {key: kept[i].values[key] for key in matrix.axes}
            kept[i] = _extended(kept[i], replace(rule, values=rule.values | on_axes))
        if not fitting:
            added.append(_extended(matrix.shared, rule))
    return kept, added


def _extended(entry: MatrixEntry, rule: MatrixEntry) -> MatrixEntry:
    return MatrixEntry(
        entry.values | rule.values,
        rule.place,
        tuple(dict.fromkeys(entry.packages + rule.packages)),
        tuple(dict(entry.variables + rule.variables).items()),
    )


def _stack(entry: MatrixEntry) -> Stack:
    values = {key: value.text for key, value in entry.values.items()}
    framework = next((name for name in PREFIXES if name in values), None)
    if not framework and "python" not in values:
        raise BadInput(f"{entry.place}: this stack has no framework or python", "add one of them")
    return Stack(
        framework,
        values.get(framework or ""),
        python=values.get("python"),
        cuda=values.get("cuda"),
        cudnn=values.get("cudnn"),
        driver=values.get("driver"),
        variables=tuple(sorted(entry.variables)),
        dependencies=Dependencies(entry.packages),
    )


def _place_of(error: BadInput, entry: MatrixEntry) -> str:
    """The line of the value that an error is about."""
    about = error.message.lower()
    named = (key for key in ("driver", "cudnn", "cuda", "python") if key in about)
    return next((entry.values[key].place for key in named if key in entry.values), entry.place)
