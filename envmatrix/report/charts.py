"""A run's times and speed-ups as SVG, with its text left as text."""

from __future__ import annotations

import io
import textwrap
import warnings
from collections.abc import Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from envmatrix.model.measurement import AS_IS, CONTROL
from envmatrix.model.results import Estimate, Table, Timing
from envmatrix.report import intervals
from envmatrix.report.metrics import words_of

_MOST_STACKS = 40  # beyond these, the heat map is the picture
_MOST_WORKLOADS = 16
_GREY = "#8a94a6"  # fp32
_BLUE = "#2563c9"  # the lower precision
_INK = "#3b4454"

matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "envmatrix",
        "text.parse_math": False,
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": "#c9cfda",
        **dict.fromkeys(("text.color", "xtick.color", "ytick.color", "axes.labelcolor"), _INK),
    }
)
# The browser draws the text, so a glyph that matplotlib's own font lacks does no harm.
warnings.filterwarnings("ignore", "Glyph .* missing", module="envmatrix.report.charts")

_Point = tuple[int, Estimate]
"""A row of the chart, and what is drawn in it."""


def charts(table: Table) -> list[str]:
    """One for each workload. Stacks run downwards, so that a long name stays readable."""
    if len(table.tried) > _MOST_STACKS:
        return []
    timed = list(dict.fromkeys(timing.case.workload for timing in table.timings if timing.amount))
    return [_chart(table, workload) for workload in timed[:_MOST_WORKLOADS]]


def _chart(table: Table, workload: str) -> str:
    timings = [timing for timing in table.timings if timing.case.workload == workload]
    gains = [(table.tried.index(t.stack), t.speedup) for t in timings if t.speedup]
    figure = Figure((9, 0.95 + 0.27 * len(table.tried)), layout="constrained")
    figure.get_layout_engine().set(wspace=0.06, h_pad=0.08)  # type: ignore[union-attr, call-arg]
    panels = figure.subplots(1, 2 if gains else 1, sharey=True, squeeze=False)[0]
    _draw_amounts(panels[0], table, timings)
    if gains:
        panels[1].axvline(1, color=_GREY, linewidth=1, linestyle="--")
        _draw_points(panels[1], gains, colour=_BLUE)
        title = f"{CONTROL} over {table.precision} (above 1 is a gain)"
        panels[1].set_title(title, loc="left", fontsize=9)
    for panel in panels:
        if not words_of(table).verb:  # an amount that may be zero or less has no log
            _draw_log_scale(panel)
        panel.tick_params(which="both", length=0)
        panel.grid(color="#e8ebf1")
    buffer = io.StringIO()
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(buffer, format="svg", metadata=no_metadata)
    svg = buffer.getvalue()
    return svg[svg.index("<svg") :]


def _draw_amounts(axes: Axes, table: Table, timings: Sequence[Timing]) -> None:
    """`timings` are those of one workload."""
    words = words_of(table)
    for precision in dict.fromkeys(timing.case.precision for timing in timings):
        points = [
            (table.tried.index(timing.stack), timing.amount)
            for timing in timings
            if timing.case.precision == precision and timing.amount
        ]
        colour = _GREY if precision == CONTROL else _BLUE
        _draw_points(axes, points, colour=colour, scale=words.scale, label=precision)
    title = f"{timings[0].case.workload}: {words.axis}"
    axes.set_title(title, loc="left", fontsize=9, fontweight="bold")
    names = [textwrap.fill(table.stacks[stack].name[:72], 36) for stack in table.tried]
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    if table.precision != AS_IS:
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderpad=0)


def _draw_points(
    axes: Axes, points: Sequence[_Point], *, colour: str, scale: float = 1, label: str | None = None
) -> None:
    rows = [row for row, _ in points]
    values = [estimate.value * scale for _, estimate in points]
    axes.plot(values, rows, "o", color=colour, markersize=4.5, label=label)
    for row, estimate in points:
        if estimate.interval and intervals.is_telling(estimate.interval):
            low, high = estimate.interval
            axes.plot([low * scale, high * scale], [row, row], color=colour, linewidth=1.5)
        else:  # a hollow point, which must not pass for an exact one
            axes.plot([estimate.value * scale], [row], "o", color="white", markersize=2.5)


def _draw_log_scale(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(low / 1.3, high * 1.3)
    ticks: tuple[float, ...]  # in each power of ten
    if high / low < 4:
        ticks = (1, 1.5, 2, 3, 5, 7)
    elif high / low < 300:
        ticks = (1, 2, 5)
    else:
        ticks = (1,)
    axes.xaxis.set_major_locator(LogLocator(subs=ticks, numticks=20))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
