"""The grid of stacks against GPUs, with the speed-up of mixed precision in each cell."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from envmatrix.model.registry import Tally, Version
from envmatrix.registry.finder import PAGE_SIZE
from envmatrix.registry.rules import RegistryRules
from envmatrix.report import intervals, layout, outline

_MAX_COLUMNS = 12


class GridColumn(NamedTuple):
    """A column is one model of GPU under one driver."""

    hardware: str
    driver: str


@dataclass(frozen=True, kw_only=True)
class GridRow:
    """A row is one stack that was measured, whether or not anyone has pinned it."""

    title: str
    version: Version | None  # one that pins it: a tagged one if there is any, and the newest
    is_flagged: bool
    cells: list[outline.Cell]


@dataclass(frozen=True, kw_only=True)
class HardwareGrid:
    """A grid holds one page of stacks. The stacks and the GPUs with the most rounds are shown."""

    columns: list[GridColumn]
    rows: list[GridRow]
    hidden_columns: int
    following: int | None  # the `skip` of the next page


def build(registry: RegistryRules, skip: int) -> HardwareGrid:
    stacks = sorted(
        registry.overview.measured(), key=lambda stack: -sum(t.rounds for t in stack.tallies)
    )
    column_rounds: Counter[GridColumn] = Counter()
    for stack in stacks:
        for tally in stack.tallies:
            column_rounds[GridColumn(tally.hardware, tally.driver or "")] += tally.rounds
    columns = sorted(column for column, _ in column_rounds.most_common(_MAX_COLUMNS))
    end = skip + PAGE_SIZE
    rows = []
    for stack in stacks[skip:end]:
        tallies = {GridColumn(t.hardware, t.driver or ""): t for t in stack.tallies}
        row = GridRow(
            title=stack.title,
            version=registry.pull(stack.reference).version if stack.reference else None,
            is_flagged=bool(stack.flags),
            cells=[_cell(tallies.get(column)) for column in columns],
        )
        rows.append(row)
    return HardwareGrid(
        columns=columns,
        rows=rows,
        hidden_columns=len(column_rounds) - len(columns),
        following=end if len(stacks) > end else None,
    )


def _cell(tally: Tally | None) -> outline.Cell:
    if not tally:
        return outline.Cell("", is_number=True)
    if not tally.speedup:
        return outline.Cell("fails", is_number=True, heat=-1)
    basis = layout.counted(tally.rounds, "round")
    if tally.failures:
        basis += f", {tally.failures} failed"
    text = f"{layout.figure(tally.speedup)}x"
    heat = outline.heat(tally.speedup, intervals.around(tally.speedup, tally.low))
    return outline.Cell(text, remark=basis, is_number=True, heat=heat)
