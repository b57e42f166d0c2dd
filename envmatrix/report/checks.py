"""The result of `check`, as text."""

from __future__ import annotations

from collections.abc import Iterator

from envmatrix.model.pin import Checked, Recheck
from envmatrix.report import changes, findings, layout, side_changes
from envmatrix.report import table as table_text
from envmatrix.report.metrics import words_of


def render(result: Checked) -> str:
    lead = layout.paragraph(answer(result))
    host_changes = ""
    if result.findings or result.verdict not in ("lost", "not-applicable"):  # those answers tell
        host_changes = changes.table(result.host_changes, "this host was", "now")
    bullets = layout.bullets(notes(result))
    if not result.table:
        run = layout.command("envmatrix", "run", result.stack.name)
        return layout.sections(lead, host_changes, bullets, f"Next, to measure it here:\n  {run}")
    return layout.sections(
        lead,
        _rechecks(result),
        host_changes,
        table_text.failures(result.table),
        bullets,
        table_text.summary(result.table),
    )


def answer(result: Checked) -> str:
    baseline = result.baseline
    if not result.table:
        return (
            f"The evidence does not apply here: it is from the {baseline.host.hardware}, "
            f"and this host has the {result.host.hardware}."
        )
    names = layout.listed([r.gain.workload for r in result.rechecks if r.state == result.verdict])
    if result.findings:
        clauses = [findings.change(upgrade, result.table) for upgrade in result.findings]
        return f"{result.stack.name} has got worse: {layout.listed(clauses)}."
    if result.verdict == "lost":
        return _lost(result, names)
    if result.verdict == "inconclusive":
        return _inconclusive(result, names)
    return _holds(result, names) + side_changes.headline(result.side_changes, result.table)


def notes(result: Checked) -> list[str]:
    if not result.table:
        return list(result.notes)
    beside = side_changes.notes(result.side_changes, result.table)
    return [*result.notes, *_coverage(result), *beside, *result.table.notes]


def _holds(result: Checked, names: str) -> str:
    baseline = result.baseline
    if result.earlier and _was_compared(result):
        return (
            f"It holds: {names} in {result.stack.name} is no worse than in {result.earlier.name}."
        )
    if result.judges_speedups:
        return f"The speed-up of {baseline.precision} holds for {names}, as on {baseline.date}."
    return f"It still runs {names}. There is no speed-up to judge, and no earlier stack."


def _inconclusive(result: Checked, names: str) -> str:
    if not result.earlier:
        what = f"the speed-up of {result.baseline.precision}" if result.judges_speedups else "it"
        return f"Inconclusive: {what} could not be decided for {names}."
    if not _was_compared(result):
        return f"Inconclusive: {names} could not be measured in {result.earlier.name}."
    return f"Inconclusive: {names} could not be decided, even beside {result.earlier.name}."


def _lost(result: Checked, names: str) -> str:
    baseline = result.baseline
    since = "nothing on record has changed on this host"
    if result.host_changes:
        changed = [
            f"{one.component} from {changes.version(one.before)} to {changes.version(one.after)}"
            for one in result.host_changes
        ]
        since = f"this host has changed its {layout.listed(changed)}"
    text = f"It no longer runs {names}."
    if result.judges_speedups:
        text = f"The speed-up of {baseline.precision} has gone for {names}."
    text += f" Since {baseline.date}, {since}."
    for cause in result.causes:
        if cause.inseparable:
            text += f" The driver cannot be told apart from the {layout.listed(cause.inseparable)}."
        else:
            text += " The stack is the same, so on this evidence the cause is the driver."
    return text


def _was_compared(result: Checked) -> bool:
    return all(recheck.upgrade for recheck in result.rechecks)


def _coverage(result: Checked) -> Iterator[str]:
    """What the verdict does not cover."""
    missed = "A slowdown in every precision would be missed."
    if result.judges_speedups and not result.earlier:
        yield f"Only the speed-up was judged, as the pin carries no earlier stack. {missed}"
    elif result.earlier and result.verdict == "holds" and not _was_compared(result):
        yield f"Only the speed-up was judged, as {result.earlier.name} did not run. {missed}"
    if result.host.hardware != result.baseline.host.hardware:
        yield (
            f"The evidence is from the {result.baseline.host.hardware}. Here, on the "
            f"{result.host.hardware}, only the two stacks were compared."
        )


def _rechecks(result: Checked) -> str:
    assert result.table
    columns = [["", *(r.gain.workload for r in result.rechecks)]]
    columns.append(["", *(recheck.state for recheck in result.rechecks)])
    if result.judges_speedups:
        columns.append(["pinned", *map(_pinned_speedup, result.rechecks)])
        columns.append(["now", *map(_speedup, result.rechecks)])
    if result.earlier:
        amount = words_of(result.table).amount
        columns.append([f"{amount} over the earlier", *map(_ratio, result.rechecks)])
    return layout.columns(list(zip(*columns, strict=True)), left=2).lstrip("\n")


def _pinned_speedup(recheck: Recheck) -> str:
    return f"{layout.figure(recheck.gain.speedup)}x" if recheck.gain.speedup else "-"


def _speedup(recheck: Recheck) -> str:
    if recheck.speedup:
        return layout.spread(recheck.speedup, unit="x")
    return "fails" if recheck.failure else "-"


def _ratio(recheck: Recheck) -> str:
    ratio = recheck.upgrade.ratio if recheck.upgrade else None
    return layout.spread(ratio, unit="x") if ratio else "-"
