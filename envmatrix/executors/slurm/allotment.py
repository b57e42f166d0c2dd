"""How many jobs to ask for, and on which nodes. It is pure, so a simulation can drive it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

Kind = TypeVar("Kind")


def allot(
    waiting: Mapping[Kind, int],
    suitable: Mapping[Kind, Sequence[str]],
    held: Collection[Collection[str]],
    max_jobs: int,
) -> list[tuple[str, ...]]:
    """The nodes that each new job may run on.

    For each kind of task, so many are `waiting`, and these nodes are `suitable`. `held` has the
    nodes of each job that there is already.

    No two jobs have a node in common, so they never disturb each other. Between them they cover
    all the suitable nodes, so the first of them starts as soon as a single job would.
    """
    taken = {node for nodes in held for node in nodes}
    free = {kind: [node for node in suitable[kind] if node not in taken] for kind in waiting}
    old_jobs = {
        kind: len([nodes for nodes in held if not set(nodes).isdisjoint(suitable[kind])])
        for kind in waiting
    }
    new_jobs = dict.fromkeys(waiting, 0)

    def jobs_for(kind: Kind) -> int:
        return old_jobs[kind] + new_jobs[kind]

    for _ in range(max_jobs - len(held)):
        short = [
            kind
            for kind in waiting
            if jobs_for(kind) < waiting[kind] and new_jobs[kind] < len(free[kind])
        ]
        if not short:
            break
        new_jobs[min(short, key=jobs_for)] += 1

    jobs = []
    for kind in sorted(waiting, key=lambda kind: len(free[kind])):  # the fewest nodes first
        count = new_jobs[kind]
        if count:
            nodes = [node for node in free[kind] if node not in taken]
            jobs += [tuple(nodes[first::count]) for first in range(min(count, len(nodes)))]
            taken.update(nodes)
    return jobs
