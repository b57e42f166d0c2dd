"""Where tags stand, told from their moves. Nothing else is stored, so no move is ever lost."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from envmatrix.model.registry import Move, Version


def places(moves: Iterable[Move]) -> dict[str, list[int | None]]:
    """For each tag, the moves that have not been undone."""
    found: dict[str, list[int | None]] = {}
    for move in moves:
        if move.is_undo:
            found[move.tag].pop()
        else:
            found.setdefault(move.tag, []).append(move.number)
    return found


def current(moves: Iterable[Move]) -> dict[str, int]:
    return {tag: number for tag, number in {m.tag: m.number for m in moves}.items() if number}


def on(version: Version, tags: dict[str, int]) -> Version:
    return replace(version, tags=tuple(sorted(t for t in tags if tags[t] == version.number)))
