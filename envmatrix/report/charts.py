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

from envmatrix.model.measurement import CONTROL
from envmatrix.model.record import Record

MOST_STACKS = 40  # beyond these, the heat map is the picture
_MOST_WORKLOADS = 16
_CONTROL, _LOWER, _INK = "#8a94a6", "#2563c9", "#3b4454"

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

Point = tuple[int, float, Sequence[float] | None]


def charts(record: Record) -> list[str]:
    """One for each workload. Stacks run downwards, so that a long name stays readable."""
    names = list(dict.fromkeys(result.stack for result in record.results))
    if len(names) > MOST_STACKS:
        return []
    timed = dict.fromkeys(result.workload for result in record.results if result.amount)
    return [_chart(record, workload, names) for workload in list(timed)[:_MOST_WORKLOADS]]


def _chart(record: Record, workload: str, names: list[str]) -> str:
    own = [result for result in record.results if result.workload == workload]
    gains = [(names.index(r.stack), r.speedup, r.speedup_interval) for r in own if r.speedup]
    scale, unit = (1000, "ms a step") if record.metric == "time" else (1e-6, "MB at the peak")
    figure = Figure((9, 0.95 + 0.27 * len(names)), layout="constrained")
    figure.get_layout_engine().set(wspace=0.06, h_pad=0.08)  # type: ignore[union-attr, call-arg]
    times, *rest = figure.subplots(1, 1 + bool(gains), sharey=True, squeeze=False)[0]
    for precision in dict.fromkeys(result.precision for result in own):
        points = [
            (names.index(r.stack), r.amount * scale, r.interval and [e * scale for e in r.interval])
            for r in own
            if r.precision == precision and r.amount
        ]
        _draw(times, points, _CONTROL if precision == CONTROL else _LOWER, precision)
    times.set_title(f"{workload}: {unit}", loc="left", fontsize=9, fontweight="bold")
    times.set_yticks(range(len(names)), [textwrap.fill(name[:72], 36) for name in names])
    times.set_ylim(len(names) - 0.5, -0.5)
    if record.precision:
        times.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderpad=0)
    for axes in rest:
        axes.axvline(1, color=_CONTROL, linewidth=1, linestyle="--")
        _draw(axes, gains, _LOWER, None)
        axes.set_title(
            f"{CONTROL} over {record.precision} (above 1 is a gain)", loc="left", fontsize=9
        )
    for axes in (times, *rest):
        low, high = axes.get_xlim()
        axes.set_xlim(low / 1.3, high * 1.3)
        steps = (1, 1.5, 2, 3, 5, 7) if high / low < 4 else (1, 2, 5) if high / low < 300 else (1,)
        axes.xaxis.set_major_locator(LogLocator(subs=steps, numticks=20))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.tick_params(which="both", length=0)
        axes.grid(color="#e8ebf1")
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return svg.getvalue()[svg.getvalue().index("<svg") :]


def _draw(axes: Axes, points: Sequence[Point], colour: str, label: str | None) -> None:
    axes.set_xscale("log")
    rows, values = [point[0] for point in points], [point[1] for point in points]
    axes.plot(values, rows, "o", color=colour, markersize=4.5, label=label)
    for row, value, interval in points:
        if interval:  # that of two rounds can be so wide as to squeeze all else into a corner
            ends = [max(interval[0], value / 10), min(interval[-1], value * 10)]
            axes.plot(ends, [row, row], color=colour, linewidth=1.5)
