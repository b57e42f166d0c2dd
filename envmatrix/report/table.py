"""The benchmark table as text."""

from __future__ import annotations

from collections.abc import Iterator

from envmatrix.model import units
from envmatrix.model.measurement import CONTROL, Case, Failure, has_control
from envmatrix.model.results import Table, Timing
from envmatrix.report import layout

TITLES = {"time": ("step time", "speed-up"), "memory": ("peak memory", "saving")}

_FAILURES = {
    "build": "cannot be built",
    "driver": "was not measured",
    "import": "fails to import",
    "cpu-fallback": "does not use the GPU",
}


def render(table: Table) -> str:
    has_gain = has_control(table.precision)
    precisions = [CONTROL] * has_gain + [table.precision]
    amount, saving = TITLES[table.metric]
    rows = [
        ["", *(amount + layout.at(precision) for precision in precisions), *[saving] * has_gain]
    ]
    for number, stack in table.stacks.items():
        if number in table.unmeasured:
            continue
        rows.append([stack.name, *[""] * (len(rows[0]) - 1)])
        for workload in table.workloads:
            found = [table.timing(number, Case(workload, precision)) for precision in precisions]
            gain = found[-1] and found[-1].speedup
            cells = [layout.spread(gain, unit="x") if gain else "-"] * has_gain
            rows.append([f"  {workload}", *(_amount(timing, table) for timing in found), *cells])
    return layout.sections(
        layout.paragraph(answer(table)),
        layout.columns(rows) if len(rows) > 1 else "",
        "\n".join(failures(table)),
        layout.bullets(table.notes),
        method(table),
    )


def method(table: Table) -> str:
    gpu = table.gpu
    nodes = sorted({node for timing in table.timings for node in timing.nodes})
    drivers = sorted({driver for timing in table.timings for driver in timing.drivers})
    where = f"the {gpu.name}" if gpu else "the CPU"
    where += f" (driver {layout.listed(drivers)})" * bool(gpu and drivers)
    where += f" of {layout.listed(nodes) if len(nodes) < 7 else f'{len(nodes)} nodes'}" * bool(
        nodes
    )
    return layout.paragraph(
        f"{layout.counted(table.rounds, 'round')} on {where}, in {units.duration(table.seconds)}. "
        f"{'Intervals are 95%. ' * (table.rounds > 1)}Run {table.run}."
    )


def failures(table: Table) -> Iterator[str]:
    """Each failure once, with every case that it hit."""
    hit: dict[tuple[int, Failure], list[Case]] = {}
    for timing in table.timings:
        if timing.failure and not timing.amount:
            hit.setdefault((timing.stack, timing.failure), []).append(timing.case)
    for (stack, failure), cases in hit.items():
        is_total = len(cases) == sum(timing.stack == stack for timing in table.timings)
        which = ", ".join(case.workload + layout.at(case.precision) for case in cases)
        verb = _FAILURES.get(failure.kind, "fails") if is_total else f"fails at {which}"
        yield explained(f"{table.stacks[stack].name} {verb}", failure)


def explained(what: str, failure: Failure) -> str:
    text = layout.paragraph(f"{what}: {failure.reason}", rest="  ")
    return text + (f"\n  log: {failure.log}" if failure.log else "")


def answer(table: Table) -> str:
    total = len(table.stacks)
    measured = total - len(table.unmeasured)
    if not measured:
        return "Nothing could be measured."
    count = layout.counted(total, "stack")
    text = f"Measured {count}." if measured == total else f"Measured {measured} of {count}."
    gains = [timing.speedup.value for timing in table.timings if timing.speedup]
    if gains and table.metric == "time":
        span = " to ".join(dict.fromkeys(f"{layout.figure(g)}x" for g in (min(gains), max(gains))))
        text += f" {table.precision} runs at {span} the speed of fp32."
    return text


def _amount(timing: Timing | None, table: Table) -> str:
    if timing and timing.amount:
        scale, unit = (1000, " ms") if table.metric == "time" else (1e-6, " MB")
        return layout.spread(timing.amount, scale, unit)
    return "fails" if timing else "-"
