"""Charts of points with intervals, one row for each stack or version.

`chart.html.j2` draws them. Their words are the page's own text and their positions are in percent,
so they fit any width at the same size of type, and take the page's colours.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from envmatrix.report import intervals
from envmatrix.report.axes import Axis

Tone = Literal["plain", "muted", "bad", "good", "open"]


@dataclass(frozen=True)
class Point:
    """A point with no interval is drawn hollow, unless it is only there for context."""

    value: float
    interval: intervals.Interval | None = None
    _: KW_ONLY
    tone: Tone = "plain"
    series: str | None = None  # its name in the legend
    is_context: bool = False  # drawn small, behind the others

    @property
    def is_vague(self) -> bool:
        """Whether its interval is too wide for a table to print both ends."""
        return self.interval is not None and not intervals.is_telling(self.interval)


@dataclass(frozen=True)
class Row:
    """A row has its label and its figure beside its points. It may have no points."""

    label: str
    points: Sequence[Point]
    _: KW_ONLY
    detail: str | None = None  # after the label, in smaller type
    text: str | None = None  # the figure
    remark: str | None = None  # such as an interval; it follows the figure in brackets
    link: str | None = None
    tag: str | None = None
    tone: Tone = "plain"  # of the tag, and of the row's background


@dataclass(frozen=True)
class Guide:
    """A guide is a line through all rows. A limit also shades the side that is `beyond` it."""

    value: float
    label: str | None = None
    beyond: Literal["above", "below"] | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    rows: Sequence[Row]
    guides: Sequence[Guide]
    axis: Axis

    @property
    def legend(self) -> list[Point]:
        """A point of each series."""
        return list({point.series: point for point in self._points if point.series}.values())

    @property
    def keys(self) -> list[str]:
        """What the chart's less usual marks mean."""
        keys = []
        if any(not (point.interval or point.is_context) for point in self._points):
            keys.append("A hollow point has no interval.")
        if any(point.is_vague for point in self._points):
            keys.append("A dashed interval is too wide to tell much.")
        if any(self.cut_ends(point) for point in self._points):
            keys.append("An arrow marks an interval that goes on beyond the chart.")
        return keys

    @property
    def letters(self) -> int:
        """How many the words beside the longest row have."""
        return max(
            (
                sum(len(part) + 2 for part in (r.label, r.detail, r.tag, r.text, r.remark) if part)
                for r in self.rows
            ),
            default=0,
        )

    def cut_ends(self, point: Point) -> list[str]:
        """The ends of a point's interval that lie beyond the axis."""
        ends = []
        if point.interval and point.interval[0] < self.axis.low:
            ends.append("low")
        if point.interval and point.interval[1] > self.axis.high:
            ends.append("high")
        return ends

    @property
    def _points(self) -> list[Point]:
        return [point for row in self.rows for point in row.points]


def chart(
    title: str,
    rows: Sequence[Row],
    *,
    guides: Sequence[Guide] = (),
    unit: str = "",
    is_log: bool = True,
) -> Chart:
    """A chart whose axis fits its rows. `unit` follows each tick, so it must be short."""
    values = [guide.value for guide in guides]
    values += [value for row in rows for point in row.points for value in _must_fit(point)]
    is_log = is_log and all(value > 0 for value in values)
    return Chart(title, rows, guides, Axis.around(values, is_log=is_log, unit=unit))


def short_names(names: Sequence[str]) -> list[str]:
    """Stacks' names without the settings that all of them share, which tell none apart."""
    split = [name.split(",") for name in names]
    if len(set(names)) < 2:
        return list(names)
    shared = set.intersection(*(set(parts[1:]) for parts in split))
    short = []
    for first, *settings in split:
        own = [setting for setting in settings if setting not in shared]
        short.append(",".join([first, *(["…"] if shared else []), *own]))
    return short


def _must_fit(point: Point) -> Iterator[float]:
    """A vague interval would squeeze all the others, so it may be cut."""
    yield point.value
    if point.interval and not point.is_vague:
        yield from point.interval
