"""Charts of what a run measured: each workload's amounts, and its gain over fp32."""

from __future__ import annotations

from collections.abc import Iterator

from envmatrix.model.measurement import AS_IS, CONTROL, Case
from envmatrix.model.results import Table, Timing
from envmatrix.report import charts, intervals, layout
from envmatrix.report.charts import Chart, Guide, Point, Row
from envmatrix.report.metrics import as_it_is, words_of

_MOST_STACKS = 40  # beyond these, the heat map is the picture
_MOST_WORKLOADS = 16


def of_table(table: Table) -> Iterator[Chart]:
    if len(table.tried) > _MOST_STACKS:
        return
    words = words_of(table)
    names = charts.short_names([table.stacks[stack].name for stack in table.tried])
    labels = dict(zip(table.tried, names, strict=True))
    timed = list(dict.fromkeys(timing.case.workload for timing in table.timings if timing.amount))
    for workload in timed[:_MOST_WORKLOADS]:
        rows = [_amount_row(table, stack, workload, label) for stack, label in labels.items()]
        yield charts.chart(f"{workload}: {words.axis}", rows, is_log=not words.verb)
        case = Case(workload, table.precision)
        rows = [_gain_row(table.timing(stack, case), label) for stack, label in labels.items()]
        if any(row.points for row in rows):
            title = f"{workload}: {words.gain} of {table.precision} over {CONTROL}"
            yield charts.chart(title, rows, guides=[Guide(1)], unit="x")


def absence(timing: Timing | None) -> str:
    """What a chart says of a case that has no point."""
    failure = timing.failure if timing else None
    return "fails" if failure and not (failure.untried or failure.is_host_limit) else "not measured"


def _amount_row(table: Table, stack: int, workload: str, label: str) -> Row:
    """It has a point for each precision, and the figure of the one that was asked for."""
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


def _gain_row(timing: Timing | None, label: str) -> Row:
    if not (timing and timing.speedup):
        return Row(label, [], text="-" if timing and timing.amount else absence(timing))
    gain = timing.speedup
    is_loss = intervals.side(gain.interval) == "below"
    point = Point(gain.value, gain.interval, tone="bad" if is_loss else "plain")
    return Row(label, [point], text=f"{layout.figure(gain.value)}x")
