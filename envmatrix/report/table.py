"""The benchmark table as text."""

from __future__ import annotations

from collections.abc import Iterator

from envmatrix.model import units
from envmatrix.model.measurement import CONTROL, Case, Failure
from envmatrix.model.results import Table, Timing
from envmatrix.report import layout

_FAILURES = {
    "build": "cannot be built",
    "driver": "was not measured",
    "import": "fails to import",
    "cpu-fallback": "does not use the GPU",
}


def render(table: Table) -> str:
    precisions = list(dict.fromkeys((CONTROL, table.precision)))
    has_gain = len(precisions) > 1
    rows = [["", *(f"{precision} step" for precision in precisions), *["speed-up"] * has_gain]]
    for number, stack in table.stacks.items():
        if number in table.unmeasured:
            continue
        rows.append([stack.name, *[""] * (len(rows[0]) - 1)])
        for workload in table.workloads:
            found = [table.timing(number, Case(workload, precision)) for precision in precisions]
            gain = found[-1] and found[-1].speedup
            cells = [layout.spread(gain, unit="x") if gain else "-"] * has_gain
            rows.append([f"  {workload}", *map(_time, found), *cells])
    return layout.sections(
        layout.paragraph(_answer(table)),
        layout.columns(rows) if len(rows) > 1 else "",
        "\n".join(failures(table)),
        layout.bullets(table.notes),
        method(table),
    )


def method(table: Table) -> str:
    gpu = table.gpu
    where = (
        f"the {gpu.name}" + (f" (driver {gpu.driver})" if gpu.driver else "") if gpu else "the CPU"
    )
    return layout.paragraph(
        f"{layout.counted(table.rounds, 'round')} on {where}, in {units.duration(table.seconds)}. "
        f"Intervals are 95%. Run {table.run}."
    )


def failures(table: Table) -> Iterator[str]:
    """Each failure once, with every case that it hit."""
    hit: dict[tuple[int, Failure], list[Case]] = {}
    for timing in table.timings:
        if timing.failure and not timing.seconds:
            hit.setdefault((timing.stack, timing.failure), []).append(timing.case)
    for (stack, failure), cases in hit.items():
        is_total = len(cases) == sum(timing.stack == stack for timing in table.timings)
        which = ", ".join(f"{case.workload} {case.precision}" for case in cases)
        verb = _FAILURES.get(failure.kind, "fails") if is_total else f"fails at {which}"
        yield explained(f"{table.stacks[stack].name} {verb}", failure)


def explained(what: str, failure: Failure) -> str:
    text = layout.paragraph(f"{what}: {failure.reason}", rest="  ")
    return text + (f"\n  log: {failure.log}" if failure.log else "")


def _answer(table: Table) -> str:
    total = len(table.stacks)
    measured = total - len(table.unmeasured)
    if not measured:
        return "Nothing could be measured."
    count = layout.counted(total, "stack")
    text = f"Measured {count}." if measured == total else f"Measured {measured} of {count}."
    gains = [timing.speedup.value for timing in table.timings if timing.speedup]
    if gains:
        span = " to ".join(dict.fromkeys(f"{layout.figure(g)}x" for g in (min(gains), max(gains))))
        text += f" {table.precision} runs at {span} the speed of fp32."
    return text


def _time(timing: Timing | None) -> str:
    if timing and timing.seconds:
        return layout.spread(timing.seconds, 1000, " ms")
    return "fails" if timing else "-"
