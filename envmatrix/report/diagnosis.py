"""A diagnosis as text and as JSON."""

from __future__ import annotations

import dataclasses
import textwrap
from collections.abc import Iterator

from envmatrix.model.diagnosis import Diagnosis, Problem
from envmatrix.report import documents, layout
from envmatrix.report import table as table_text

_OPS_SHOWN = 5


def answer(result: Diagnosis) -> str:
    faults, hints = result.faults, len(result.problems) - len(result.faults)
    where = result.subject
    if result.table:
        where += f" on the {result.table.gpu.name if result.table.gpu else 'CPU'}"
    if faults:
        ids = layout.listed(list(dict.fromkeys(fault.id for fault in faults)))
        return f"{layout.counted(len(faults), 'fault')} in {where}: {ids}."
    if result.obstacle:
        return f"No answer: the script was not watched in {where}, as {result.obstacle}"
    but = f", but {layout.counted(hints, 'hint')}" * bool(hints)
    return f"No {'fault' if result.stack else 'known fault'} in {where}{but}."


def render(result: Diagnosis) -> str:
    table = result.table
    slow = {problem.workload for problem in result.problems if problem.id == "slow-op"}
    harmless = (
        f'"{textwrap.shorten(line.line, 100, placeholder=" ...")}"'
        f"{f' ({line.count} times)' * (line.count > 1)}: {line.meaning}."
        for line in result.harmless
    )
    return layout.sections(
        layout.paragraph(answer(result)),
        *map(_problem, result.problems),
        *(layout.breakdown(b, _OPS_SHOWN) for b in result.breakdowns if b.workload in slow),
        layout.bullets(_seen(result)),
        _titled("Not checked", layout.bullets(_not_run(result))),
        _titled("Harmless", layout.bullets(harmless)),
        table_text.method(table) if table and table.rounds else "",
    )


def document(result: Diagnosis) -> documents.Document:
    return {
        **(documents.table(result.table) if result.table else documents.HEAD),
        "answer": answer(result),
        "stack": result.stack and documents.stack(result.stack),
        "findings": [dataclasses.asdict(problem) for problem in result.problems],
        "not_run": [
            {"id": name, "workload": skipped.workload, "reason": skipped.reason}
            for skipped in result.not_run
            for name in skipped.ids
        ],
        "passed": [
            {"id": name, "workload": passed.workload, "evidence": passed.evidence}
            for passed in result.passed
            for name in passed.ids
        ],
        "harmless": [dataclasses.asdict(line) for line in result.harmless],
        "ops": [dataclasses.asdict(found) for found in result.breakdowns],
    }


def _problem(problem: Problem) -> str:
    title = f"{problem.severity}: {problem.id}" + f" in {problem.workload}" * bool(problem.workload)
    lines = (layout.paragraph(text, "  ") for text in (problem.evidence, f"Try: {problem.remedy}"))
    return "\n".join([title, *lines])


def _seen(result: Diagnosis) -> Iterator[str]:
    """What an all-clear rests on, by workload."""
    said: dict[str | None, list[str]] = {}
    for timing in result.table.timings if result.table else ():
        if timing.speedup:
            gain = layout.spread(timing.speedup, unit="x")
            text = f"{timing.case.precision} runs at {gain} the speed of fp32."
            low, high = timing.speedup.interval or (0, 2)
            is_vague = low < 0.8 and high > 1.25
            said[timing.case.workload] = [text, *["That is too noisy to judge."] * is_vague]
    for passed in result.passed:
        said.setdefault(passed.workload, []).extend(filter(None, [passed.evidence]))
    for workload, texts in said.items():
        if texts:
            yield f"{workload}: " * bool(workload) + " ".join(texts)


def _not_run(result: Diagnosis) -> Iterator[str]:
    alike: dict[tuple[tuple[str, ...], str], list[str | None]] = {}
    for skipped in result.not_run:
        alike.setdefault((skipped.ids, skipped.reason), []).append(skipped.workload)
    everything = len(result.table.workloads) if result.table else 0
    for (ids, reason), workloads in alike.items():
        named = list(filter(None, workloads))
        where = f" in {layout.listed(named)}" * (0 < len(named) < everything)
        yield f"{', '.join(ids)}{where}: {reason}."


def _titled(title: str, text: str) -> str:
    return text and f"{title}\n{text}"
