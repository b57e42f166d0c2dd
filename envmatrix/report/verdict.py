"""A bisect's result as text: the answer, the evidence, and the next command."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from envmatrix.model.choices import BUILT_IN
from envmatrix.model.measurement import CONTROL, Case
from envmatrix.model.results import Bisection, Table, worst_first
from envmatrix.report import findings, layout
from envmatrix.report import table as table_text


def render(result: Bisection, options: Sequence[str] = ()) -> str:
    """`options` are the user's own that a further command needs too."""
    table = result.table
    amount, saving = table_text.TITLES[table.metric]
    return layout.sections(
        layout.paragraph(answer(result)),
        layout.bullets(findings.details(result)),
        *(findings.remedies(finding, table, options) for finding in result.verdict.findings),
        _grid(
            result,
            f"{amount.capitalize()}{layout.at(table.precision)}, over the row above",
            _changes(result),
        ),
        _grid(result, f"{saving.capitalize()} of {table.precision} over fp32", _gains(table)),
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
        main = worst_first(verdict.findings)[0]
        more = len({(f.upgrade.before, f.upgrade.after) for f in verdict.findings}) - 1
        others = f", and {layout.counted(more, 'more upgrade')} changed too" if more else ""
        where = table.stacks[main.upgrade.after].name
        change = findings.change(main.upgrade, table)
        blamed = [findings.release(cause) for cause in main.causes]
        because = f", because of {layout.listed(blamed)}" if blamed else ""
        return f"{verdict.answer.capitalize()} in {where}: {change}{because}{others}."
    if not any(t.amount for t in table.timings if t.case.precision == table.precision):
        return f"No answer: nothing ran{layout.at(table.precision)} in any stack {span}."
    sign = 1 if result.find == "regression" else -1
    for upgrade in verdict.undecided:
        ends = upgrade.ratio and upgrade.ratio.interval
        if ends and min(end**sign for end in ends) > 1:
            return (
                f"Inconclusive: so far, in {table.stacks[upgrade.after].name}, "
                f"{findings.change(upgrade, table)}, "
                "but a finding takes more rounds than there were."
            )
    if verdict.answer == "inconclusive":
        if verdict.undecided:
            why = f"{layout.counted(len(verdict.undecided), 'comparison')} could not be decided"
        else:
            why = "some stacks could not be measured"
        return f"Inconclusive: no {result.find} was found {span}, but {why}."
    compared = [s.case.workload for s in verdict.upgrades if s.case.precision == table.precision]
    if not compared or verdict.ruled_out is None:
        return f"No {result.find} {span}: only one stack runs, so no times were compared."
    bound = max(math.ceil((verdict.ruled_out - 1) * 100), 0)
    workloads = layout.listed(list(dict.fromkeys(compared)), "or")
    return (
        f"No {result.find} {span}: no step makes {workloads} "
        f"more than {bound}% {layout.WORDS[table.metric][result.find == 'fix']}"
        f"{layout.at(table.precision)}."
    )


def notes(result: Bisection) -> list[str]:
    verdict, table = result.verdict, result.table
    found = []
    for upgrade in verdict.asides:
        is_control = upgrade.case.precision == CONTROL != table.precision
        lead = "In the fp32 control alone, at" if is_control else "At"
        found.append(
            f"{lead} {table.stacks[upgrade.after].name}, {findings.change(upgrade, table)}."
        )
    found += (
        f"At {table.stacks[upgrade.after].name}, {findings.change(upgrade, table)} "
        "on a shared GPU, "
        "but not with each worker alone."
        for upgrade in verdict.unconfirmed
    )
    found += (f"{left.stack.name} was left out: {left.reason}." for left in result.excluded[:12])
    return [*found, *table.notes]


Cells = Callable[[int, str], str]


def _changes(result: Bisection) -> Cells:
    table = result.table
    upgrades = {(upgrade.after, upgrade.case): upgrade for upgrade in result.verdict.upgrades}

    def cell(stack: int, workload: str) -> str:
        case = Case(workload, table.precision)
        upgrade, timing = upgrades.get((stack, case)), table.timing(stack, case)
        if upgrade and upgrade.ratio:
            return layout.spread(upgrade.ratio) + ("*" if upgrade.kind else "")
        if timing and timing.amount:
            return "base"
        return "fails" if timing and timing.failure and not timing.failure.untried else "-"

    return cell


def _gains(table: Table) -> Cells:
    def cell(stack: int, workload: str) -> str:
        timing = table.timing(stack, Case(workload, table.precision))
        return layout.spread(timing.speedup) if timing and timing.speedup else "-"

    return cell


def _grid(result: Bisection, title: str, cell: Cells) -> str:
    """Stacks down and workloads across, in as many blocks as the width takes."""
    table = result.table
    body = {w: [cell(stack, w) for stack in result.path] for w in table.workloads}
    if not any(text[0].isdigit() for texts in body.values() for text in texts):
        return ""
    names = ["", *(table.stacks[stack].name for stack in result.path)]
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

    if verdict.findings:
        assert verdict.best is not None
        which = "the stack with the fix" if verdict.answer == "fix" else "the last good stack"
        use = findings.use(table.stacks[verdict.best], options)
        text = f"Next, to work in {which}, and to keep it:\n  {use}\n  envmatrix pin --last-good"
        ways = (r for f in verdict.findings for r in f.remedies if r.works and not r.edit)
        if way := next(ways, None):
            keep = layout.command("envmatrix", "pin", way.stack.name, *options)
            text += f"\nOr, to keep a way out:\n  {keep}"
        return text
    if verdict.undecided:
        return "Next: run it again with a larger --budget, or on a quieter machine."
    if verdict.answer == "none" and set(table.workloads) <= set(BUILT_IN):
        ends = ("--from", names[0], "--to", names[-1])
        extra = ("--precision", table.precision) * (table.precision != "fp16")
        extra += ("--find", "fix") * (result.find == "fix")
        words = ["envmatrix", "bisect", *ends, *extra, *options, "--workload", "model.py"]
        return f"Next, to try your own model:\n  {layout.command(*words)}"
    return ""
