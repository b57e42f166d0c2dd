"""Findings in words: what changed, what caused it, and the ways out."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator, Sequence

from envmatrix.model.measurement import has_control
from envmatrix.model.results import Bisection, Cause, Finding, Remedy, Table, Upgrade
from envmatrix.model.stack import StackSummary
from envmatrix.report import layout

_VERBS = {
    "fails": "starts to fail",
    "fixed": "starts to work",
    "numerics": "starts to give a wrong loss",
    "cpu-fallback": "falls back to the CPU",
}


def change(upgrade: Upgrade, table: Table) -> str:
    subject = upgrade.case.workload + layout.at(upgrade.case.precision)
    if upgrade.ratio:
        size, _, interval = layout.factor(upgrade.ratio, table.metric).partition(" (")
        return f"{subject} is {size} than in {table.stacks[upgrade.before].name} ({interval}"
    return f"{subject} {_VERBS[upgrade.kind or 'fails']}"


def release(cause: Cause) -> str:
    if "node" in cause.inseparable:
        return f"driver {cause.after} or else of the node"
    return f"{cause.component} {cause.after}" if cause.after else f"the loss of {cause.component}"


def use(stack: StackSummary, options: Sequence[str] = ()) -> str:
    return layout.command("envmatrix", "exec", stack.name, *options, "--", "python", "train.py")


def details(result: Bisection) -> Iterator[str]:
    verdict, table = result.verdict, result.table
    # A broken import is the same finding for every workload.
    alike: dict[str, list[str]] = {}
    for finding in verdict.findings:
        alike.setdefault(" ".join(_evidence(finding, table)), []).append(
            finding.upgrade.case.workload
        )
    for text, workloads in alike.items():
        yield f"{', '.join(workloads)}, {text}"
    for upgrade in verdict.undecided[:6]:
        seen = (
            f"{layout.factor(upgrade.ratio, table.metric)} so far"
            if upgrade.ratio
            else "not measured yet"
        )
        yield f"{upgrade.case.workload}, {_span(upgrade, table)}: undecided, {seen}."
    if verdict.findings and verdict.last_good is not None:
        yield f"The last good stack is {table.stacks[verdict.last_good].name}."


def remedies(finding: Finding, table: Table, options: Sequence[str]) -> str:
    if not finding.remedies:
        return ""
    upgrade = finding.upgrade
    lines = [
        layout.paragraph(
            f"Ways out for {upgrade.case.workload}, against {table.stacks[upgrade.before].name}"
        )
    ]
    for remedy in finding.remedies:
        lines.append(layout.paragraph(_outcome(remedy, table), "- "))
        if remedy.works:
            lines.append(f"    {use(remedy.stack, options)}")
    return "\n".join(lines)


def _outcome(remedy: Remedy, table: Table) -> str:
    if remedy.failure or not remedy.ratio:
        return f"{remedy.what} ({shlex.quote(remedy.stack.name)}) fails too."
    measured = layout.factor(remedy.ratio, table.metric)
    if remedy.works:
        return f"{remedy.what} works: {measured}." + (
            f" In your code, {remedy.edit}." * bool(remedy.edit)
        )
    is_worse = (remedy.ratio.interval or (0,))[0] > 1
    judged = "is not enough" if is_worse else "was not shown to be enough"
    return f"{remedy.what} ({shlex.quote(remedy.stack.name)}) {judged}: {measured}."


def _span(upgrade: Upgrade, table: Table) -> str:
    return f"{table.stacks[upgrade.before].name} to {table.stacks[upgrade.after].name}"


def _evidence(finding: Finding, table: Table) -> Iterator[str]:
    upgrade = finding.upgrade
    text = layout.factor(upgrade.ratio, table.metric) if upgrade.ratio else _VERBS[finding.kind]
    yield f"{_span(upgrade, table)}: {text}{', in small upgrades' * finding.gradual}."
    if upgrade.failure and finding.kind == "numerics":
        yield f"{upgrade.failure.reason.capitalize()}."
    if has_control(table.precision):
        lead = (
            f"This is {'' if finding.precision_specific else 'not '}specific to {table.precision}:"
        )
        if finding.control and upgrade.ratio:
            if (
                finding.precision_specific
                and math.log(finding.control.value, upgrade.ratio.value) > 0.25
            ):
                lead = f"Only part of this is specific to {table.precision}:"
            yield f"{lead} fp32 is {layout.factor(finding.control, table.metric)}."
        elif not upgrade.ratio:
            yield f"{lead} fp32 runs." if finding.precision_specific else "So does fp32."
    if finding.recovered is not None:
        again = "lost" if finding.kind in ("faster", "fixed") else "good"
        yield f"It is {again} again in {table.stacks[finding.recovered].name}."
    if finding.breakdown:
        op = finding.breakdown.ops[0]
        before, after = (layout.figure(seconds * 1000) for seconds in (op.before, op.after))
        yield f"The op that changed most is {op.name}, from {before} to {after} ms a step."
    for cause in finding.causes:
        yield _cause(cause)


def _cause(cause: Cause) -> str:
    text = f"Cause: {cause.component} from {cause.before or 'absent'} to {cause.after or 'absent'}"
    if cause.inseparable == ("node",):
        text += ", or the node itself"
    elif cause.inseparable:
        text += f", which cannot be parted from {layout.listed(cause.inseparable)}"
    if cause.only_with:
        text += f", only together with {layout.listed(cause.only_with)}"
    return text + (f" ({cause.share:.0%} of the change)." if cause.share < 1 else ".")
