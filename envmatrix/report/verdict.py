"""A bisect's result as text: the answer, the evidence, and the next command."""

from __future__ import annotations

import math
import shlex
from collections.abc import Callable, Iterator, Sequence

from envmatrix.model.measurement import CONTROL, Case
from envmatrix.model.results import Bisection, Finding, Step, Table
from envmatrix.report import layout
from envmatrix.report import table as table_text

_VERBS = {
    "fails": "starts to fail",
    "fixed": "starts to work",
    "numerics": "loses its finite loss",
    "cpu-fallback": "falls back to the CPU",
}


def render(result: Bisection, options: Sequence[str] = ()) -> str:
    """`options` are the user's own that a further command needs too."""
    table = result.table
    return layout.sections(
        layout.paragraph(answer(result)),
        layout.bullets(_details(result)),
        _grid(table, f"{table.precision} step time, over the row above", _changes(result)),
        _grid(table, f"{table.precision} speed-up over fp32", _gains(table)),
        "\n".join(table_text.failures(table)),
        layout.bullets(notes(result)),
        table_text.method(table),
        _next(result, options),
    )


def answer(result: Bisection) -> str:
    verdict, table = result.verdict, result.table
    names = [stack.name for stack in table.stacks.values()]
    span = f"from {names[0]} to {names[-1]}"
    if verdict.findings:
        main = _main(verdict.findings)
        more = len({(f.step.before, f.step.after) for f in verdict.findings}) - 1
        others = f", and {layout.counted(more, 'more step')} changed too" if more else ""
        where = table.stacks[main.step.after].name
        return f"{verdict.answer.capitalize()} in {where}: {_change(main.step, table)}{others}."
    if not any(t.seconds for t in table.timings if t.case.precision == table.precision):
        return f"No answer: nothing ran in {table.precision} in any stack {span}."
    if verdict.answer == "inconclusive":
        if verdict.undecided:
            why = f"{layout.counted(len(verdict.undecided), 'comparison')} could not be decided"
        else:
            why = "some stacks could not be measured"
        return f"Inconclusive: no {result.find} was found {span}, but {why}."
    compared = [s.case.workload for s in verdict.steps if s.case.precision == table.precision]
    if not compared or verdict.ruled_out is None:
        return f"No {result.find} {span}: only one stack runs, so no times were compared."
    bound = max(math.ceil((verdict.ruled_out - 1) * 100), 0)
    workloads = layout.listed(list(dict.fromkeys(compared)), "or")
    return (
        f"No {result.find} {span}: no step makes {workloads} "
        f"more than {bound}% {'slower' if result.find == 'regression' else 'faster'} "
        f"in {table.precision}."
    )


def notes(result: Bisection) -> list[str]:
    verdict, table = result.verdict, result.table
    found = []
    for step in verdict.asides:
        is_control = step.case.precision == CONTROL != table.precision
        lead = "In the fp32 control alone, at" if is_control else "At"
        found.append(f"{lead} {table.stacks[step.after].name}, {_change(step, table)}.")
    found += (
        f"At {table.stacks[step.after].name}, {_change(step, table)} on a shared GPU, "
        "but not with each worker alone."
        for step in verdict.unconfirmed
    )
    found += (f"{left.stack.name} was left out: {left.reason}." for left in result.excluded[:12])
    return [*found, *table.notes]


def _main(findings: Sequence[Finding]) -> Finding:
    """The worst finding of the earliest step."""
    return min(
        findings,
        key=lambda f: (
            f.step.after,
            -abs(math.log(f.step.ratio.value)) if f.step.ratio else -math.inf,
        ),
    )


def _change(step: Step, table: Table) -> str:
    subject = f"{step.case.workload} in {step.case.precision}"
    if step.ratio:
        size, _, interval = layout.factor(step.ratio).partition(" (")
        return f"{subject} is {size} than in {table.stacks[step.before].name} ({interval}"
    return f"{subject} {_VERBS[step.kind or 'fails']}"


def _details(result: Bisection) -> Iterator[str]:
    verdict, table = result.verdict, result.table
    # A broken import is the same finding for every workload.
    alike: dict[str, list[str]] = {}
    for finding in verdict.findings:
        alike.setdefault(_evidence(finding, table), []).append(finding.step.case.workload)
    for text, workloads in alike.items():
        yield f"{', '.join(workloads)}, {text}"
    for step in verdict.undecided[:6]:
        seen = f"{layout.factor(step.ratio)} so far" if step.ratio else "not measured yet"
        yield f"{step.case.workload}, {_span(step, table)}: undecided, {seen}."
    if verdict.findings and verdict.last_good is not None:
        yield f"The last good stack is {table.stacks[verdict.last_good].name}."


def _span(step: Step, table: Table) -> str:
    return f"{table.stacks[step.before].name} to {table.stacks[step.after].name}"


def _evidence(finding: Finding, table: Table) -> str:
    step = finding.step
    text = layout.factor(step.ratio) if step.ratio else _VERBS[finding.kind]
    if finding.gradual:
        text += ", in small steps"
    parts = [f"{_span(step, table)}: {text}."]
    if table.precision != CONTROL:
        specific = f"This is specific to {table.precision}:" if finding.precision_specific else None
        if finding.control:
            lead = specific or f"This is not specific to {table.precision}:"
            parts.append(f"{lead} fp32 is {layout.factor(finding.control)}.")
        elif not step.ratio:
            parts.append(f"{specific} fp32 runs." if specific else "So does fp32.")
    if finding.recovered is not None:
        again = "lost" if finding.kind in ("faster", "fixed") else "good"
        parts.append(f"It is {again} again in {table.stacks[finding.recovered].name}.")
    return " ".join(parts)


Cells = Callable[[int, str], str]


def _changes(result: Bisection) -> Cells:
    table = result.table
    steps = {(step.after, step.case): step for step in result.verdict.steps}

    def cell(stack: int, workload: str) -> str:
        case = Case(workload, table.precision)
        step, timing = steps.get((stack, case)), table.timing(stack, case)
        if step and step.ratio:
            return layout.spread(step.ratio) + ("*" if step.kind else "")
        if timing and timing.seconds:
            return "base"
        return "fails" if timing and timing.failure and not timing.failure.untried else "-"

    return cell


def _gains(table: Table) -> Cells:
    def cell(stack: int, workload: str) -> str:
        timing = table.timing(stack, Case(workload, table.precision))
        return layout.spread(timing.speedup) if timing and timing.speedup else "-"

    return cell


def _grid(table: Table, title: str, cell: Cells) -> str:
    """Stacks down and workloads across, in as many blocks as the width takes."""
    body = {w: [cell(stack, w) for stack in table.stacks] for w in table.workloads}
    if not any(text[0].isdigit() for texts in body.values() for text in texts):
        return ""
    names = ["", *(stack.name for stack in table.stacks.values())]
    blocks, room = [[names]], layout.WIDTH - max(map(len, names))
    for workload, texts in body.items():
        column = [workload, *texts]
        used = sum(max(map(len, other)) + 2 for other in (*blocks[-1][1:], column))
        if used > room and len(blocks[-1]) > 1:
            blocks.append([names])
        blocks[-1].append(column)
    return f"{title}\n" + "\n".join(layout.columns(list(zip(*b, strict=True))) for b in blocks)


def _next(result: Bisection, options: Sequence[str]) -> str:
    verdict, table = result.verdict, result.table
    names = [stack.name for stack in table.stacks.values()]

    def command(why: str, *words: str) -> str:
        return f"Next, {why}:\n  {shlex.join(['envmatrix', *words])}"

    if verdict.findings:
        if verdict.last_good is None:
            why, good = "to work with the fix", _main(verdict.findings).step.after
        else:
            why, good = "to work in the last good stack", verdict.last_good
        return command(why, "exec", table.stacks[good].name, *options, "--", "python", "train.py")
    if verdict.undecided:
        return "Next: run it again with a larger --budget, or on a quieter machine."
    if verdict.answer == "none" and not any(name.endswith(".py") for name in table.workloads):
        ends = ("--from", names[0], "--to", names[-1])
        extra = ("--precision", table.precision) * (table.precision != "fp16")
        extra += ("--find", "fix") * (result.find == "fix")
        return command(
            "to try your own model", "bisect", *ends, *extra, *options, "--workload", "model.py"
        )
    return ""
