"""The grid of stacks against GPUs, with the speed-up of mixed precision in each cell."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from envmatrix.model import versions
from envmatrix.model.overview import GpuAdvice, MeasuredStack
from envmatrix.model.registry import Tally
from envmatrix.registry.finder import PAGE_SIZE
from envmatrix.report import intervals, outline


class GridColumn(NamedTuple):
    """A column is one model of GPU under one driver. A CPU has no driver."""

    hardware: str
    driver: str | None


@dataclass(frozen=True, kw_only=True)
class GridCell:
    """A cell is one stack's results in one column."""

    tally: Tally
    heat: float  # none for a stack that is unfit, however large its speed-up
    is_recommended: bool


@dataclass(frozen=True, kw_only=True)
class GridRow:
    """A row is one stack that was measured, whether or not anyone has pinned it."""

    stack: MeasuredStack
    has_failed: bool  # on a GPU that is shown
    cells: list[GridCell | None]


@dataclass(frozen=True, kw_only=True)
class HardwareGrid:
    """A grid holds one page of stacks, on all the GPUs or on one."""

    all_hardware: list[str]
    columns: list[GridColumn]
    rows: list[GridRow]
    following: int | None  # the `skip` of the next page

    @property
    def spans(self) -> dict[str, int]:
        """How many columns each model of GPU has."""
        return Counter(column.hardware for column in self.columns)


_Recommended = set[tuple[str, GridColumn]]
"""The references that are recommended, each with a column in which it is."""


def build(
    stacks: Sequence[MeasuredStack], advice: Sequence[GpuAdvice], gpu: str, skip: int
) -> HardwareGrid:
    """`gpu` is the whole name of the one model to show, or empty for all."""
    measured = {_column(tally) for stack in stacks for tally in stack.tallies}
    all_columns = sorted(measured, key=_column_order)
    columns = [column for column in all_columns if gpu in ("", column.hardware)]
    recommended = {
        (one.recommendation.version.reference, GridColumn(one.hardware, driver))
        for one in advice
        for driver in one.drivers or [None]
        if one.recommendation.version
    }
    shown = [_only_on(gpu, stack) for stack in stacks] if gpu else stacks
    ranked = sorted(
        (stack for stack in shown if stack.tallies), key=lambda stack: _rank(stack, recommended)
    )
    end = skip + PAGE_SIZE
    return HardwareGrid(
        all_hardware=list(dict.fromkeys(column.hardware for column in all_columns)),
        columns=columns,
        rows=[_row(stack, columns, recommended) for stack in ranked[skip:end]],
        following=end if len(ranked) > end else None,
    )


def _column(tally: Tally) -> GridColumn:
    return GridColumn(tally.hardware, tally.driver)


def _column_order(column: GridColumn) -> tuple[bool, str, tuple[int, ...], str]:
    driver = column.driver or ""
    return not driver, column.hardware, versions.numbers(driver), driver


def _only_on(gpu: str, stack: MeasuredStack) -> MeasuredStack:
    return replace(stack, tallies=tuple(tally for tally in stack.tallies if tally.hardware == gpu))


def _rank(
    stack: MeasuredStack, recommended: _Recommended
) -> tuple[bool, bool, int, bool, int, str]:
    """Flagged and failing stacks come last. Recommended ones lead, and then pinned ones."""
    has_failed = any(tally.failures for tally in stack.tallies)
    wins = sum((stack.reference, _column(tally)) in recommended for tally in stack.tallies)
    rounds = sum(tally.rounds for tally in stack.tallies)
    name = stack.reference or stack.title
    return bool(stack.flags), has_failed, -wins, not stack.reference, -rounds, name


def _row(stack: MeasuredStack, columns: list[GridColumn], recommended: _Recommended) -> GridRow:
    failed_on = {tally.hardware for tally in stack.tallies if tally.failures}
    cells = {
        _column(tally): GridCell(
            tally=tally,
            heat=0 if stack.flags or tally.hardware in failed_on else _heat(tally),
            is_recommended=(stack.reference, _column(tally)) in recommended,
        )
        for tally in stack.tallies
    }
    return GridRow(
        stack=stack, has_failed=bool(failed_on), cells=[cells.get(column) for column in columns]
    )


def _heat(tally: Tally) -> float:
    if not tally.speedup:
        return 0
    return outline.heat(tally.speedup, intervals.around(tally.speedup, tally.low))
