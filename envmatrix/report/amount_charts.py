"""Charts of what a run measured: each workload's amounts, and its gain over fp32."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from envmatrix.model.measurement import AS_IS, CONTROL, Case
from envmatrix.model.results import Table, Timing
from envmatrix.report import charts, intervals, layout
from envmatrix.report.charts import Chart, Guide, Point, Row
from envmatrix.report.metrics import as_it_is, words_of

_MOST_STACKS = 40  # beyond these, the heat map is the picture
_MOST_WORKLOADS = 16


class _RowSubject(NamedTuple):
    """What a row of a chart is about."""

    stack: int
    workload: str
    label: str


def of_table(table: Table) -> Iterator[Chart]:
    """A workload's charts have a row for each stack. A lone stack's have one for each workload."""
    timed = list(dict.fromkeys(timing.case.workload for timing in table.timings if timing.amount))
    if not timed or len(table.tried) > _MOST_STACKS:
        return
    names = charts.short_names([table.stacks[stack].name for stack in table.tried])
    labels = dict(zip(table.tried, names, strict=True))
    if len(labels) == 1:
        subjects = [_RowSubject(table.tried[0], workload, workload) for workload in table.workloads]
        yield from _amounts_and_gains(table, names[0], subjects)
        return
    for workload in timed[:_MOST_WORKLOADS]:
        subjects = [_RowSubject(stack, workload, label) for stack, label in labels.items()]
        yield from _amounts_and_gains(table, workload, subjects)


def absence(timing: Timing | None) -> str:
    """What a chart says of a case that has no point."""
    failure = timing.failure if timing else None
    return "fails" if failure and not (failure.untried or failure.is_host_limit) else "not measured"


def _amounts_and_gains(table: Table, name: str, subjects: Sequence[_RowSubject]) -> Iterator[Chart]:
    words = words_of(table)
    rows = [_amount_row(table, subject) for subject in subjects]
    yield charts.chart(f"{name}: {words.axis}", rows, is_log=not words.verb)
    rows = [_gain_row(table, subject) for subject in subjects]
    if any(row.points for row in rows):
        title = f"{name}: {words.gain} of {table.precision} over {CONTROL}"
        yield charts.chart(title, rows, guides=[Guide(1)], unit="x")


def _amount_row(table: Table, subject: _RowSubject) -> Row:
    """It has a point for each precision, and the figure of the one that was asked for."""
    stack, workload, label = subject
    words = words_of(table)
    points = []
    for precision in dict.fromkeys((CONTROL, table.precision)):
        timing = table.timing(stack, Case(workload, precision))
        if timing and timing.amount:
            ends = timing.amount.interval
            point = Point(
                timing.amount.value * words.scale,
                (ends[0] * words.scale, ends[1] * words.scale) if ends else None,
                tone="plain" if precision == table.precision else "muted",
                series=None if precision == AS_IS else precision,
            )
            points.append(point)
    own = table.timing(stack, Case(workload, table.precision))
    if not (own and own.amount):
        return Row(label, points, text=absence(own))
    if words.verb:
        return Row(label, points, text=as_it_is(own.amount, words))
    return Row(label, points, text=f"{layout.figure(own.amount.value * words.scale)} {words.unit}")


def _gain_row(table: Table, subject: _RowSubject) -> Row:
    stack, workload, label = subject
    timing = table.timing(stack, Case(workload, table.precision))
    if not (timing and timing.speedup):
        return Row(label, [], text="-" if timing and timing.amount else absence(timing))
    gain = timing.speedup
    is_loss = intervals.side(gain.interval) == "below"
    point = Point(gain.value, gain.interval, tone="bad" if is_loss else "plain")
    return Row(label, [point], text=f"{layout.figure(gain.value)}x")
