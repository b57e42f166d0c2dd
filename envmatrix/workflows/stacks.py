"""Which stacks a command is about."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from envmatrix.errors import BadInput
from envmatrix.model.progress import Progress
from envmatrix.model.results import MatrixStacks
from envmatrix.model.stack import REGISTRY, Dependencies, Saved, Stack
from envmatrix.stacks import rules
from envmatrix.stacks.names import parse_stack

if TYPE_CHECKING:
    from envmatrix.stacks.matrix_expansion import Expansion


def _expanded(file: str) -> tuple[str, Expansion]:
    from envmatrix.stacks.matrix_expansion import expand
    from envmatrix.stacks.matrix_file import read_matrix

    matrix = read_matrix(file)
    return matrix.name, expand(matrix)


def list_matrix(file: str) -> MatrixStacks:
    name, expansion = _expanded(file)
    return MatrixStacks(name, tuple(map(rules.summarise, expansion.stacks)), expansion.excluded)


def named(
    name: str, dependencies: Dependencies, progress: Progress, place: str | None = None
) -> Stack:
    """Parse a name, and refuse a stack that cannot work before anything is downloaded."""
    try:
        stack = parse_stack(name)
        rules.summarise(stack)
    except BadInput as error:
        place = place or (name if name not in error.message and len(name) < 200 else None)
        raise (error.at(place) if place else error) from None
    if stack.saved and stack.saved.is_pulled:
        stack = replace(stack, saved=pin_named(stack.saved.label, progress))
    return replace(stack, dependencies=dependencies)


def pin_named(name: str | None, progress: Progress) -> Saved:
    """A pin's file, or a version in the registry. By default it is the pin in this folder."""
    from envmatrix.model.pin import DEFAULT_PIN

    if name and name.lower().startswith(REGISTRY):
        from envmatrix.workflows.registry import registry_cache

        return registry_cache.fetched(name, progress)
    if (
        name
        and re.fullmatch(r"[\w-]{1,64}/[\w-]{1,64}(@[\w.-]{1,64})?", name)
        and not Path(name).exists()
    ):
        raise BadInput(f"there is no file {name}", f"in the registry, it is {REGISTRY}{name}")
    if not name and not Path(DEFAULT_PIN).exists():
        raise BadInput(
            f"there is no {DEFAULT_PIN} here", "name a pin, or make one with `envmatrix pin STACK`"
        )
    return Saved(name or DEFAULT_PIN, name or DEFAULT_PIN)


def of_matrix(file: str, dependencies: Dependencies, progress: Progress) -> Expansion:
    _, expansion = _expanded(file)
    if expansion.excluded:
        count = len(expansion.excluded)
        progress.notice(
            f"Leaving out {count} of the combinations; `envmatrix matrix {file}` says why"
        )
    stacks = (replace(s, dependencies=s.dependencies + dependencies) for s in expansion.stacks)
    return replace(expansion, stacks=tuple(stacks))


def chosen(
    names: Sequence[str], matrix: str | None, dependencies: Dependencies, progress: Progress
) -> list[Stack]:
    stacks = [named(name, dependencies, progress) for name in names]
    if matrix:
        stacks += of_matrix(matrix, dependencies, progress).stacks
    if not stacks:
        raise BadInput("no stack was named", "name one, such as tf2.14, or pass --matrix FILE")
    return stacks
