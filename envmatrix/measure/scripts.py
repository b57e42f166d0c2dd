"""What a script is taken to be before it runs, and what its first round corrects of that."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from envmatrix.errors import BadInput
from envmatrix.measure import user_code
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.model.measurement import AS_IS, CONTROL, DTYPES, Measurement, Script, Workload
from envmatrix.model.progress import Progress
from envmatrix.model.secrets import redact_command

Result = TypeVar("Result")

_TRAINS = re.compile(
    rb"\.(fit|fit_generator|backward|gradient|minimize|train_on_batch)\b|apply_(gradients|updates)"
    rb"|\.train\(\)|\b(grad|value_and_grad)\b"
)
_USES_FRAMEWORK = re.compile(
    rb"^\s*(from|import) .*\b(tensorflow|keras|tf_keras|torch|jax)\b", re.M
)
# With one GPU these would fail, or not distribute, before any hook could tell.
_DISTRIBUTES = re.compile(
    rb"^[^#\n]*((Mirrored|CentralStorage)Strategy\(|\bdevices=(-1|[2-9]|\[\d+, *\d))", re.M
)
_LAUNCHERS = re.compile(
    r"(^|[\s/])(torchrun|torch\.distributed\.(run|launch)|accelerate launch|fabric run"
    r"|accelerate\.commands\.launch|deepspeed|horovodrun|mpirun|mpiexec)\s"
)
_MIXED = {dtype: precision for precision, dtype in DTYPES.items() if precision != CONTROL}


class Misjudged(Exception):
    """A round has shown that a script must be measured in another way, which `benchmark` is."""

    def __init__(self, benchmark: BenchmarkOptions, notice: str) -> None:
        super().__init__(notice)
        self.benchmark = benchmark


def read(workload: Workload, folder: Path) -> Workload:
    """The workload as a script, with what its code tells of it."""
    assert workload.command
    code = b"\n".join(user_code.of_workloads([workload], folder))
    command_line = " ".join(workload.command.arguments)
    script = Script(
        reads_precision=user_code.reads_precision(workload.command, folder),
        predicts=bool(_USES_FRAMEWORK.search(code)) and not _TRAINS.search(code),
        is_distributed=bool(_LAUNCHERS.search(command_line) or _DISTRIBUTES.search(code)),
    )
    return replace(workload, script=script)


def without_precision(benchmark: BenchmarkOptions) -> BenchmarkOptions:
    """The options for a run without `--precision`, in which no script is made to be mixed."""
    scripts = [workload.script for workload in benchmark.workloads]
    if scripts and all(script and not script.reads_precision for script in scripts):
        return replace(benchmark, precision=AS_IS)
    return with_own_precision(benchmark, benchmark.precision)


def measured_rightly(
    benchmark: BenchmarkOptions, measure: Callable[[BenchmarkOptions], Result], progress: Progress
) -> Result:
    """Measure, and start again if a script turns out to be other than it was taken for."""
    while True:
        try:
            return measure(benchmark)
        except Misjudged as misjudged:
            progress.notice(f"{misjudged}; starting again")
            benchmark = misjudged.benchmark


def check_first_round(benchmark: BenchmarkOptions, measurements: Sequence[Measurement]) -> None:
    """These are the first measurements of their workloads. Raises Misjudged or BadInput."""
    corrected = benchmark
    notices = []
    for workload in benchmark.workloads:
        own = [one for one in measurements if one.case.workload == workload.name and one.script]
        _check_has_loop(workload, own)
        for script, notice in _corrections(workload, own):
            corrected = _with_script(corrected, workload.name, script)
            notices.append(f"{workload.name} {notice}")
        mixed = next((_MIXED[one.dtype] for one in own if one.dtype in _MIXED), None)
        if mixed and corrected.precision == AS_IS:
            corrected = with_own_precision(corrected, mixed)
            notices.append(f"{workload.name} computes in {mixed}, so it gets fp32 as a control")
    if notices:
        raise Misjudged(corrected, "; ".join(notices))


def _corrections(workload: Workload, own: Sequence[Measurement]) -> Iterator[tuple[Script, str]]:
    script = workload.script
    facts = [one.script for one in own if one.script]
    if not script:
        return
    if not script.is_distributed and any(seen.is_distributed for seen in facts):
        script = replace(script, is_distributed=True)
        yield script, "is distributed, so it runs alone with all the GPUs"
    if not script.predicts and any(seen.is_predicting for seen in facts):
        yield replace(script, predicts=True), "only predicts"


def _check_has_loop(workload: Workload, own: Sequence[Measurement]) -> None:
    missed = [one.failure for one in own if one.script and one.script.has_no_loop and one.failure]
    if not missed or any(one.steps for one in own):
        return
    assert workload.command
    words = (
        ("python", os.path.relpath(workload.path)) if workload.path else workload.command.arguments
    )
    command = shlex.join(redact_command(words))
    hint = (
        f"time it by a figure that it prints, with --extract '([\\d.]+) images/s' -- {command}, "
        f"or by its wall time, with just -- {command}"
    )
    if workload.name.endswith(".ipynb"):
        hint = "write the step as make_step(precision) in a file, and pass that to --workload"
    if missed[0].kind == "timeout":
        hint = f"if it only needs longer to start, raise --timeout; or {hint}"
    message = f"no training loop was found in {workload.name}: {missed[0].reason}"
    raise BadInput(message, hint, log=missed[0].log)


def _with_script(benchmark: BenchmarkOptions, name: str, script: Script) -> BenchmarkOptions:
    workloads = (
        replace(workload, script=script) if workload.name == name else workload
        for workload in benchmark.workloads
    )
    return replace(benchmark, workloads=tuple(workloads))


def with_own_precision(benchmark: BenchmarkOptions, precision: str) -> BenchmarkOptions:
    for workload in benchmark.workloads:
        if workload.script:
            script = replace(workload.script, own_precision=precision)
            benchmark = _with_script(benchmark, workload.name, script)
    return replace(benchmark, precision=precision)
