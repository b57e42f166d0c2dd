"""The charts of an environment's step time and speed-up over its versions, for each GPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from envmatrix.model.measurement import CONTROL
from envmatrix.model.overview import Trend, TrendPoint
from envmatrix.model.registry import Result, Version, VersionPage
from envmatrix.report import charts, layout

_VERSIONS_UNFOLDED = 8  # of all GPUs together


@dataclass(frozen=True, kw_only=True)
class GpuTrend:
    """The charts of one workload on one model of GPU. Times of different workloads never mix."""

    hardware: str
    versions: int  # how many were measured there
    workloads: list[str]  # all that were measured there
    workload: str
    charts: list[charts.Chart]
    is_folded: bool


def build(trends: Sequence[Trend], history: VersionPage, gpu: str, workload: str) -> list[GpuTrend]:
    """The trends over one page of history. The reader may choose a `gpu` and its `workload`."""
    numbers = {version.number for version in history.versions}
    on_page = {
        trend.hardware: points
        for trend in trends
        if (points := [point for point in trend.points if point.number in numbers])
    }
    versions = {name: len({point.number for point in points}) for name, points in on_page.items()}
    is_long = sum(versions.values()) > _VERSIONS_UNFOLDED
    unfolded = gpu if gpu in versions else max(versions, key=versions.__getitem__, default=None)
    built = []
    for hardware, points in on_page.items():
        by_workload = _by_workload(points)
        shown = workload
        if hardware != gpu or workload not in by_workload:
            shown = _most_changed(by_workload)
        failing = {point.number for point in points if not point.result.speedup}
        trend = GpuTrend(
            hardware=hardware,
            versions=versions[hardware],
            workloads=sorted(by_workload),
            workload=shown,
            charts=_charts(by_workload[shown], history, failing),
            is_folded=is_long and hardware != unfolded,
        )
        built.append(trend)
    return built


def _by_workload(points: Sequence[TrendPoint]) -> dict[str, list[TrendPoint]]:
    found: dict[str, list[TrendPoint]] = {}
    for point in points:
        name = point.result.workload + layout.in_precision(point.result.precision)
        found.setdefault(name, []).append(point)
    return found


def _most_changed(by_workload: Mapping[str, list[TrendPoint]]) -> str:
    """Of the workloads that the most versions have, the one whose step time varies most."""

    def interest(name: str) -> tuple[int, float]:
        points = by_workload[name]
        times = [point.result.seconds for point in points if point.result.seconds]
        return len({point.number for point in points}), max(times) / min(times) if times else 0

    return max(sorted(by_workload), key=interest)


def _charts(
    points: Sequence[TrendPoint], history: VersionPage, failing: set[int]
) -> list[charts.Chart]:
    """A version has one row for each driver, since a driver can change a time too.

    `failing` has the numbers of the versions in which any workload has failed on this GPU.
    """
    has_drivers = len({point.result.driver for point in points}) > 1
    times = []
    speedups = []
    for version in reversed(history.versions):
        own = [point.result for point in points if point.number == version.number]
        for result in _best_by_driver(own):
            is_flagged = bool(history.flagged.get(version.reference))
            row = _row(version, result, is_flagged=is_flagged, has_failed=version.number in failing)
            if has_drivers:
                row = replace(row, detail=result.driver)
            times.append(_with_time(row, result))
            speedups.append(_with_speedup(row, result))
    by_driver = ", by driver" if has_drivers else ""
    found = []
    if any(row.points for row in times):
        found.append(charts.chart(f"Step time in ms{by_driver}", times))
    title = f"Speed-up over {CONTROL}{by_driver}"
    found.append(charts.chart(title, speedups, unit="x", guides=[charts.Guide(1)]))
    return found


def _best_by_driver(results: Sequence[Result]) -> list[Result]:
    """A failure is never hidden. Otherwise it is the result with a time, and the most rounds."""

    def weight(result: Result) -> tuple[bool, bool, int]:
        return not result.speedup, bool(result.seconds), result.rounds

    best = {result.driver or "": result for result in sorted(results, key=weight)}
    return [best[driver] for driver in sorted(best)]


def _row(version: Version, result: Result, *, is_flagged: bool, has_failed: bool) -> charts.Row:
    tag = None
    if is_flagged:
        tag = "flagged"
    elif has_failed and result.speedup:
        tag = "partly fails"
    return charts.Row(
        f"@{version.number}",
        [],
        link=f"/stacks/{version.reference}",
        tag=tag,
        text=None if result.speedup else "fails",
        tone="bad" if is_flagged or has_failed else "plain",
    )


def _with_time(row: charts.Row, result: Result) -> charts.Row:
    if not result.seconds:
        return replace(row, text=row.text or "not timed")
    interval = result.seconds_interval
    in_ms = (interval[0] * 1000, interval[1] * 1000) if interval else None
    points = [charts.Point(result.seconds * 1000, in_ms, series=result.precision)]
    if result.control_seconds:
        control = result.control_seconds * 1000
        points.insert(0, charts.Point(control, tone="muted", series=CONTROL, is_context=True))
    return replace(row, points=points, text=f"{layout.milliseconds(result.seconds)} ms")


def _with_speedup(row: charts.Row, result: Result) -> charts.Row:
    if not result.speedup:
        return row
    interval = (result.low, result.high) if result.low and result.high else None
    point = charts.Point(result.speedup, interval)
    return replace(row, points=[point], text=f"{layout.figure(result.speedup)}x")
