"""Charts of points with intervals, one row for each stack or version.

`chart.html.j2` draws them. Their words are the page's own text and their positions are in percent,
so they fit any width at the same size of type, and take the page's colours.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import takewhile
from typing import Literal

from envmatrix.report import intervals
from envmatrix.report.axes import Axis

Tone = Literal["plain", "muted", "bad", "good", "open"]

_LONGEST_LABEL = 24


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

    def height_of(self, point: Point) -> float:
        """In percent of the row. Each series has its own lane, so that none hides another."""
        lanes = list(dict.fromkeys(one.series for one in self.points if not one.is_context))
        if point.is_context:
            return 50
        return round(100 * (lanes.index(point.series) + 1) / (len(lanes) + 1), 1)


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
    """Stacks' names as labels. Long ones lose the start and the end that all of them share."""
    if len(set(names)) < 2 or max(map(len, names)) <= _LONGEST_LABEL:
        return list(names)
    start = _shared_start(names)
    end = _shared_start([name[::-1] for name in names])[::-1]
    # A setting stays whole if there is a comma or a folder to cut at.
    first = max(start.rfind(","), start.rfind("/"), 0) or max(start.rfind("="), 0)
    _, comma, settings = end.partition(",")
    short = []
    for name in names:
        own = name[first:].removesuffix(comma + settings)
        short.append(f"{'…' if first else ''}{own}{',…' if comma else ''}")
    return short


def _shared_start(texts: Sequence[str]) -> str:
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in alike)


def _must_fit(point: Point) -> Iterator[float]:
    """A vague interval would squeeze all the others, so it may be cut."""
    yield point.value
    if point.interval and not point.is_vague:
        yield from point.interval
