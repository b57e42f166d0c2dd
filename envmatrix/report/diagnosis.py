"""A diagnosis in words, which Markdown and HTML use too, and as terminal text."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from envmatrix.model.diagnosis import Diagnosis, Harmless, Problem
from envmatrix.model.results import Breakdown, Estimate
from envmatrix.report import layout
from envmatrix.report import table as table_text

_OPS_SHOWN = 5


def render(result: Diagnosis) -> str:
    table = result.table
    with_slow_ops = {problem.workload for problem in result.problems if problem.id == "slow-op"}
    return layout.sections(
        layout.paragraph(answer(result)),
        *map(_problem, result.problems),
        *(_ops(found) for found in result.breakdowns if found.workload in with_slow_ops),
        layout.bullets(_evidence(result)),
        _titled("Not checked", layout.bullets(not_checked(result))),
        _titled("Harmless", layout.bullets(map(_harmless, result.harmless))),
        table_text.summary(table) if table and table.rounds else "",
    )


def answer(result: Diagnosis) -> str:
    where = result.subject
    if result.table:
        where += f" on the {result.table.gpu.name if result.table.gpu else 'CPU'}"
    if result.faults:
        ids = layout.listed(list(dict.fromkeys(fault.id for fault in result.faults)))
        return f"{layout.counted(len(result.faults), 'fault')} in {where}: {ids}."
    if result.obstacle:
        return f"No answer: the script was not watched in {where}, as {result.obstacle}"
    text = f"No fault in {where}" if result.stack else f"No known fault in {where}"
    if result.problems:
        text += f", but {layout.counted(len(result.problems), 'hint')}"
    return f"{text}."


def problem_title(problem: Problem) -> str:
    return f"{problem.id} in {problem.workload}" if problem.workload else problem.id


def problem_paragraphs(problem: Problem) -> list[str]:
    return [problem.evidence, f"Try: {problem.remedy}"]


def not_checked(result: Diagnosis) -> Iterator[str]:
    """The checks that did not run, and why. Workloads are named unless all of them are meant."""
    alike: dict[tuple[tuple[str, ...], str], list[str]] = {}
    for skipped in result.not_run:
        workloads = alike.setdefault((skipped.ids, skipped.reason), [])
        if skipped.workload:
            workloads.append(skipped.workload)
    total = len(result.table.workloads) if result.table else 0
    for (ids, reason), workloads in alike.items():
        checks = ", ".join(ids)
        if 0 < len(workloads) < total:
            checks += f" in {layout.listed(workloads)}"
        yield f"{checks}: {reason}."


def _problem(problem: Problem) -> str:
    paragraphs = (layout.paragraph(text, "  ") for text in problem_paragraphs(problem))
    return "\n".join([f"{problem.severity}: {problem_title(problem)}", *paragraphs])


def _ops(found: Breakdown) -> str:
    """The ops that changed most, and then the phases."""
    named = [(f"  {op.name}", op) for op in found.ops[:_OPS_SHOWN]]
    named += [(f"{phase.name} phase", phase) for phase in found.phases]
    rows = [[f"{found.workload}, ms a step in one profile", found.before, found.after]]
    for name, share in named:
        rows.append([name, layout.milliseconds(share.before), layout.milliseconds(share.after)])
    return layout.columns(rows)


def _evidence(result: Diagnosis) -> Iterator[str]:
    """What an all-clear rests on, by workload."""
    by_workload: dict[str | None, list[str]] = {}
    for timing in result.table.timings if result.table else ():
        if timing.speedup:
            by_workload[timing.case.workload] = [_speedup(timing.case.precision, timing.speedup)]
    for passed in result.passed:
        sentences = by_workload.setdefault(passed.workload, [])
        if passed.evidence:
            sentences.append(passed.evidence)
    for workload, sentences in by_workload.items():
        if sentences:
            text = " ".join(sentences)
            yield f"{workload}: {text}" if workload else text


def _speedup(precision: str, speedup: Estimate) -> str:
    text = f"{precision} runs at {layout.spread(speedup, unit='x')} the speed of fp32."
    low, high = speedup.interval or (0, 2)
    if low < 0.8 and high > 1.25:
        text += " That is too noisy to judge."
    return text


def _harmless(harmless: Harmless) -> str:
    text = f'"{textwrap.shorten(harmless.line, 100, placeholder=" ...")}"'
    if harmless.count > 1:
        text += f" ({harmless.count} times)"
    return f"{text}: {harmless.meaning}."


def _titled(title: str, text: str) -> str:
    return f"{title}\n{text}" if text else ""
