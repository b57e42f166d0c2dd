"""Where tags stand, told from their moves. Nothing else is stored, so no move is ever lost."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from envmatrix.model.registry import Move, Version


def histories(moves: Iterable[Move]) -> dict[str, list[int | None]]:
    """For each tag, the versions that it was moved to, without the moves that were undone."""
    found: dict[str, list[int | None]] = {}
    for move in moves:
        if move.is_undo:
            found[move.tag].pop()
        else:
            found.setdefault(move.tag, []).append(move.number)
    return found


def current(moves: Iterable[Move]) -> dict[str, int]:
    """The number of the version that each tag points at now."""
    latest = {move.tag: move.number for move in moves}
    return {tag: number for tag, number in latest.items() if number}


def attach(version: Version, tags: dict[str, int]) -> Version:
    """The version, with those of its name's current tags that point at it."""
    own = sorted(tag for tag, number in tags.items() if number == version.number)
    return replace(version, tags=tuple(own))
