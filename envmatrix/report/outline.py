"""A report's content, as sections of text and tables that any format can show."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from envmatrix.analysis.changes import changes
from envmatrix.model.measurement import CONTROL, Metric
from envmatrix.model.record import Record, RecordedFinding, RecordedResult, RecordedStack
from envmatrix.model.results import Breakdown, Estimate
from envmatrix.report import layout

_OPS_SHOWN = 10


@dataclass(frozen=True)
class Cell:
    text: str
    is_number: bool = False
    heat: float = 0  # from -1, much worse, to 1, much better


@dataclass(frozen=True)
class Grid:
    head: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    grid: Grid | None = None
    bullets: Sequence[str] = ()
    tag: str | None = None
    has_charts: bool = False
    is_detail: bool = False  # folded away at first


def sections(record: Record) -> Iterator[Section]:
    for finding in record.findings:
        yield from _problem(finding) if finding.id else _step(finding, record)
    if record.results:
        yield from _measurements(record)
    yield from map(_ops, (*(f.ops for f in record.findings if f.ops), *record.ops))
    pairs = {
        (f.before.name, f.after.name): (f.before, f.after)
        for f in record.findings
        if f.before and f.after
    }
    if not pairs and len(record.stacks) > 1:
        yield difference(record.stacks[0], record.stacks[-1])
    yield from (difference(*pair) for pair in pairs.values())
    versions = [
        _cells(s.name, *(value or "-" for value in (s.version, s.python, s.cuda, s.cudnn)))
        for s in record.stacks
    ]
    yield Section("Stacks", grid=Grid(["Stack", "Framework", "Python", "CUDA", "cuDNN"], versions))
    gaps: dict[str, dict[str, None]] = {}
    for gap in record.not_run:
        gaps.setdefault(gap.reason, {})[gap.id] = None
    if gaps:
        yield Section("Not checked", bullets=[f"{', '.join(i)}: {why}." for why, i in gaps.items()])
    if record.notes:
        yield Section("Notes", bullets=record.notes)


def setting(record: Record) -> str:
    host, parts = record.host, [record.date]
    if host:
        parts += [host.hardware, host.driver and f"driver {host.driver}", f"Linux {host.kernel}"]
    parts += [layout.counted(record.rounds, "round"), "95% intervals"] if record.rounds else []
    return " · ".join(filter(None, parts))


def difference(before: RecordedStack, after: RecordedStack) -> Section:
    rows = [
        _cells(change.component, change.before or "-", change.after or "-", change.matters or "")
        for change in changes(before.components, after.components)
    ]
    title = f"What differs from {before.name} to {after.name}"
    if not rows:
        return Section(title, ["Nothing."])
    head = ["Component", before.name, after.name, "Why it may matter"]
    return Section(title, grid=Grid(head, rows), is_detail=len(rows) > 12)


def ranged(
    value: float, interval: Sequence[float] | None, scale: float = 1, unit: str = "x"
) -> str:
    ends = " to ".join(layout.figure(end * scale) for end in interval or ())
    return f"{layout.figure(value * scale)}{unit}" + f" ({ends})" * bool(ends)


def heat(speedup: float) -> float:
    """Full colour at four times faster or slower."""
    return max(min(math.log(max(speedup, 1e-9), 4), 1), -1)


def _cells(*texts: str) -> list[Cell]:
    return [Cell(text) for text in texts]


def _factor(ratio: float, interval: Sequence[float] | None, record: Record) -> str:
    ends = (min(interval), max(interval)) if interval else None
    metric: Metric = "time" if record.metric == "time" else "memory"
    return layout.factor(Estimate(ratio, ends, record.rounds), metric)


def _problem(finding: RecordedFinding) -> Iterator[Section]:
    title = str(finding.id) + f" in {finding.workload}" * bool(finding.workload)
    yield Section(title, [finding.evidence or "", f"Try: {finding.remedy}"], tag=finding.severity)


def _step(finding: RecordedFinding, record: Record) -> Iterator[Section]:
    if not (finding.before and finding.after):
        return
    said = [finding.failure.reason] if finding.failure else []
    if finding.ratio:
        text = f"It is {_factor(finding.ratio, finding.interval, record)}"
        text += f" in {record.precision}" * bool(record.precision)
        if control := finding.control_ratio:
            text += f", and {_factor(control, finding.control_interval, record)} in fp32"
        said.append(f"{text}.")
    for cause in finding.causes:
        if cause.with_:
            said.append(
                f"{cause.component} cannot be told apart from {layout.listed(cause.with_)}."
            )
        if cause.only_with:
            said.append(f"{cause.component} matters only with {layout.listed(cause.only_with)}.")
    causes = [
        [
            *_cells(c.component, c.before or "absent", c.after or "absent"),
            Cell(f"{c.share:.0%}", True),
        ]
        for c in finding.causes
    ]
    yield Section(
        f"{finding.workload}, from {finding.before.name} to {finding.after.name}",
        said,
        Grid(["Cause", "Before", "After", "Share of the change"], causes) if causes else None,
        tag=finding.kind,
    )
    if finding.remedies:
        rows = [
            [
                *_cells(
                    r.what + f": {r.edit}" * bool(r.edit), r.stack.name, "yes" if r.works else "no"
                ),
                Cell(_factor(r.ratio, r.interval, record) if r.ratio else "fails", True),
            ]
            for r in finding.remedies
        ]
        head = ["Remedy", "Stack", "Works", f"Against {finding.before.name}"]
        yield Section(f"Ways out for {finding.workload}", grid=Grid(head, rows))


def _ops(found: Breakdown) -> Section:
    rows = [
        [
            Cell(share.name if share in found.ops else f"all of the {share.name} phase"),
            *(
                Cell(layout.figure(s * 1000) if s else "-", True)
                for s in (share.before, share.after)
            ),
            Cell(
                f"{layout.figure(share.after / share.before)}x"
                if share.before and share.after
                else "-",
                True,
            ),
        ]
        for share in (*found.ops[:_OPS_SHOWN], *found.phases)
    ]
    return Section(
        f"Ops of {found.workload}",
        ["Milliseconds a step, from one profile of each, with the largest change first."],
        Grid(["Op", found.before, found.after, "Ratio"], rows),
    )


def _measurements(record: Record) -> Iterator[Section]:
    found = {(r.stack, r.workload, r.precision): r for r in record.results}
    names = list(dict.fromkeys(result.stack for result in record.results))
    precisions = list(dict.fromkeys(result.precision for result in record.results))
    scale, unit = (1000, " ms") if record.metric == "time" else (1e-6, " MB")

    def gain(result: RecordedResult | None) -> Cell:
        if result and result.speedup:
            return Cell(ranged(result.speedup, result.speedup_interval), True, heat(result.speedup))
        return Cell("fails" if result and result.failure else "-", True)

    def amount(result: RecordedResult | None) -> Cell:
        if result and result.amount:
            return Cell(ranged(result.amount, result.interval, scale, unit), True)
        return Cell(f"fails: {result.failure.reason}" if result and result.failure else "-")

    title = "Step time" if record.metric == "time" else "Peak memory"
    yield Section(f"{title} by stack", has_charts=True)
    if any(result.speedup for result in record.results):
        rows = [
            [Cell(name), *(gain(found.get((name, w, record.precision))) for w in record.workloads)]
            for name in names
        ]
        what = "Speed-up" if record.metric == "time" else "Saving"
        grid = Grid(["Stack", *record.workloads], rows)
        yield Section(f"{what} of {record.precision} over {CONTROL}", grid=grid)
    rows = [
        [*_cells(workload, name), *(amount(found.get((name, workload, p))) for p in precisions)]
        for workload in record.workloads
        for name in names
    ]
    head = ["Workload", "Stack", *(precision or title for precision in precisions)]
    yield Section(f"{title}, in figures", grid=Grid(head, rows), is_detail=len(rows) > 12)
