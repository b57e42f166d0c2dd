"""The chart that carries a verdict: each stack against the one before, and the threshold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from envmatrix.model.measurement import Case
from envmatrix.model.results import Bisection, Upgrade
from envmatrix.report import amount_charts, charts, intervals, layout
from envmatrix.report.charts import Chart, Guide, Point, Row, Tone
from envmatrix.report.metrics import as_it_is, words_of

_WITHOUT_RATIO = {
    "fails": "starts to fail",
    "fixed": "starts to work",
    "numerics": "wrong loss",
    "cpu-fallback": "on the CPU",
}
_WORKLOADS_NAMED = 2


def of_bisection(result: Bisection) -> Chart | None:
    """None if nothing was compared."""
    if not (result.verdict.findings or result.verdict.undecided or upgrades(result)):
        return None
    table = result.table
    words = words_of(table)
    title = words.amount.capitalize() + layout.in_precision(table.precision)
    if words.verb:
        title += ": how much worse than in the stack before"
    else:
        title += ", as a multiple of the stack before"
    rows = list(_Rows(result))
    return charts.chart(title, rows, guides=[Guide(1), *_threshold(result)], unit="x")


def caption(result: Bisection) -> str:
    """How to read the chart."""
    text = f"To the right of 1x is {words_of(result.table).worse}."
    if len(result.table.workloads) > 1:
        which = "best" if result.find == "fix" else "worst"
        text += f" A row shows a finding, an undecided workload, or else the {which} one."
    if result.table.metric == "score":
        text += " A score's threshold comes from its spread between seeds, so none is drawn."
    return text


def upgrades(result: Bisection) -> list[Upgrade]:
    """The comparisons that gave a ratio, without those of the fp32 control."""
    precision = result.table.precision
    return [u for u in result.verdict.upgrades if u.ratio and u.case.precision == precision]


def _threshold(result: Bisection) -> Iterator[Guide]:
    if result.threshold <= 0 or result.table.metric == "score":
        return
    label = f"threshold {result.threshold * 100:g}%"
    if result.find == "fix":
        yield Guide(1 / (1 + result.threshold), label, beyond="below")
    else:
        yield Guide(1 + result.threshold, label, beyond="above")


class _Rows:
    """The chart's rows, in the stacks' order. A stack has one, or one for each of its findings."""

    def __init__(self, result: Bisection) -> None:
        self._result = result
        self._table = result.table
        self._upgrades = upgrades(result)
        names = charts.short_names([stack.name for stack in self._table.stacks.values()])
        self._labels = dict(zip(self._table.stacks, names, strict=True))
        order = list(self._table.stacks)
        self._previous = dict(zip(order[1:], order, strict=False))

    def __iter__(self) -> Iterator[Row]:
        for stack in self._table.stacks:
            yield from self._of_stack(stack)

    def _of_stack(self, stack: int) -> list[Row]:
        verdict = self._result.verdict
        found = [finding.upgrade for finding in verdict.findings if finding.upgrade.after == stack]
        undecided = [upgrade for upgrade in verdict.undecided if upgrade.after == stack]
        compared = [upgrade for upgrade in self._upgrades if upgrade.after == stack]
        if found:
            shown = found
            tone: Tone = "good" if self._result.find == "fix" else "bad"
            tag = "fix" if self._result.find == "fix" else "finding"
            rows = [replace(self._row(same, tone), tag=tag) for same in _grouped(found)]
        elif undecided:
            shown = [max(undecided, key=self._size)]
            rows = [replace(self._row(shown, "open"), tag="undecided")]
        elif compared:
            shown = [max(compared, key=self._size)]
            rows = [self._row(shown, "plain")]
            if self._spans_finding(shown[0]):  # or it would pass for a finding that was missed
                rows = [replace(rows[0], tag="spans the finding")]
        else:
            return [Row(self._labels[stack], [], text=self._why_no_ratio(stack))]
        named = {(upgrade.case, upgrade.before) for upgrade in shown}
        others = [
            Point(upgrade.ratio.value, tone="muted", series="other comparisons", is_context=True)
            for upgrade in compared
            if upgrade.ratio and (upgrade.case, upgrade.before) not in named
        ]
        rows[0] = replace(rows[0], points=[*others, *rows[0].points])
        return rows

    def _row(self, alike: Sequence[Upgrade], tone: Tone) -> Row:
        upgrade = alike[0]
        row = Row(self._labels[upgrade.after], [], detail=self._detail(alike), tone=tone)
        ratio = upgrade.ratio
        if not ratio:
            return replace(row, text=_without_ratio(upgrade))
        row = replace(row, points=[Point(ratio.value, ratio.interval, tone=tone)])
        words = words_of(self._table)
        timing = self._table.timing(upgrade.after, upgrade.case)
        if words.verb and timing and timing.amount:
            return replace(row, text=as_it_is(timing.amount, words))
        remark = intervals.of_ratio(ratio.interval) if ratio.interval else None
        return replace(row, text=f"{layout.figure(ratio.value)}x", remark=remark)

    def _detail(self, alike: Sequence[Upgrade]) -> str:
        """The workloads if the run has several, and the stack before if it is not the row above."""
        parts = []
        if len(alike) > _WORKLOADS_NAMED:
            parts.append(layout.counted(len(alike), "workload"))
        elif len(self._table.workloads) > 1:
            parts.append(layout.listed([upgrade.case.workload for upgrade in alike]))
        if alike[0].before != self._previous.get(alike[0].after):
            parts.append(f"against {self._labels[alike[0].before]}")
        return ", ".join(parts)

    def _spans_finding(self, upgrade: Upgrade) -> bool:
        """Whether a finding was narrowed from this upgrade to a release inside it."""
        order = list(self._table.stacks)
        inside = order[order.index(upgrade.before) : order.index(upgrade.after)]
        found = (finding.upgrade for finding in self._result.verdict.findings)
        return any(
            one.case == upgrade.case and one.before in inside and one.after in inside
            for one in found
            if one.ratio and upgrade.ratio and intervals.side(upgrade.ratio.interval)
        )

    def _size(self, upgrade: Upgrade) -> float:
        """How far an upgrade goes in the sought direction."""
        if not upgrade.ratio:
            return 0
        return 1 / upgrade.ratio.value if self._result.find == "fix" else upgrade.ratio.value

    def _why_no_ratio(self, stack: int) -> str:
        cases = [Case(workload, self._table.precision) for workload in self._table.workloads]
        timings = [self._table.timing(stack, case) for case in cases]
        if any(timing and timing.amount for timing in timings):
            verdict = self._result.verdict
            every = (*verdict.upgrades, *(finding.upgrade for finding in verdict.findings))
            return "base" if any(u.before == stack for u in every) else "not compared"
        return amount_charts.absence(next(filter(None, timings), None))


def _grouped(found: Sequence[Upgrade]) -> list[list[Upgrade]]:
    """A broken import is the same finding for every workload, so it takes one row."""
    groups: dict[object, list[Upgrade]] = {}
    for upgrade in found:
        key = upgrade if upgrade.ratio else (upgrade.before, _without_ratio(upgrade))
        groups.setdefault(key, []).append(upgrade)
    return list(groups.values())


def _without_ratio(upgrade: Upgrade) -> str:
    if upgrade.launches and (upgrade.launches[1].is_mixed or not upgrade.kind):
        after = upgrade.launches[1]
        return f"{after.failed} of {after.total} failed"
    if not upgrade.kind:
        return "not measured"
    return _WITHOUT_RATIO.get(upgrade.kind, "changes")
