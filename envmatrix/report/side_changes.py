"""The wording of a large change in something that a bisect was not looking for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from envmatrix.model.results import SideChange, Table
from envmatrix.report import layout
from envmatrix.report.metrics import significant

_HEADLINES = {
    "startup": "starts more slowly",
    "warm-up": "starts more slowly",
    "host-leak": "leaks memory",
    "gpu-leak": "leaks GPU memory",
    "loss": "learns less",
}


def headline(changes: Sequence[SideChange], table: Table) -> str:
    """A sentence to follow an all-clear, or nothing."""
    verbs: dict[tuple[str, int], dict[str, None]] = {}
    for change in changes:
        verbs.setdefault((change.case.workload, change.after), {})[_HEADLINES[change.what]] = None
    clauses = [
        f"{workload} {layout.listed(list(own))} in {table.stacks[stack].name}"
        for (workload, stack), own in verbs.items()
    ]
    return f" But {layout.listed(clauses)}." if clauses else ""


def notes(changes: Sequence[SideChange], table: Table) -> Iterator[str]:
    for change in changes:
        before = table.stacks[change.before].name
        after = table.stacks[change.after].name
        yield f"In {after}, {change.case.workload} {_what_it_does(change, before)}"


def _what_it_does(change: SideChange, before: str) -> str:
    if change.what == "startup":
        return (
            f"has a slower start-up: {_seconds(change.now)} to the end of its first step, "
            f"against {_seconds(change.was)} in {before}. --metric startup finds the cause."
        )
    if change.what == "warm-up":
        return (
            f"has a slower start: steps 2 to {change.steps} take {_seconds(change.now)}, against "
            f"{_seconds(change.was)} in {before}. That warm-up is not in its step time."
        )
    if change.what == "loss":
        return (
            f"has a loss of {significant(change.now)} after {change.steps} steps, against "
            f"{significant(change.was)} in {before}. --metric score tells whether that is beyond "
            "the spread between seeds, and finds the cause."
        )
    memory = "GPU memory" if change.what == "gpu-leak" else "host memory"
    return (
        f"leaks: it gains {change.now / 1000:.0f} kB of {memory} a step, against "
        f"{change.was / 1000:.0f} kB in {before}. --metric leak finds the cause."
    )


def _seconds(seconds: float) -> str:
    return f"{layout.figure(seconds)} s"
