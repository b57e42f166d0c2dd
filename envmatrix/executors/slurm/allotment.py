"""How many jobs to ask for, and on which nodes. It is pure, so a simulation can drive it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

K = TypeVar("K")


def allot(
    waiting: Mapping[K, int],
    suitable: Mapping[K, Sequence[str]],
    held: Collection[Collection[str]],
    most: int,
) -> list[tuple[str, ...]]:
    """The nodes that each new job may run on, given the tasks and the jobs that there are.

    No two jobs have a node in common, so they never disturb each other. Between them they cover
    all the suitable nodes, so the first of them starts as soon as a single job would.
    """
    taken = {node for nodes in held for node in nodes}
    have = {need: sum(bool({*nodes} & {*suitable[need]}) for nodes in held) for need in waiting}
    free = {need: [node for node in suitable[need] if node not in taken] for need in waiting}
    counts = dict.fromkeys(waiting, 0)
    for _ in range(most - len(held)):
        short = [
            n for n in waiting if have[n] + counts[n] < waiting[n] and counts[n] < len(free[n])
        ]
        if not short:
            break
        counts[min(short, key=lambda need: have[need] + counts[need])] += 1
    jobs = []
    for need in sorted(waiting, key=lambda need: len(free[need])):  # the choosiest first
        own = [node for node in free[need] if node not in taken] if counts[need] else []
        jobs += [tuple(own[at :: counts[need]]) for at in range(min(counts[need], len(own)))]
        taken.update(own)
    return jobs
