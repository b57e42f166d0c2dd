"""From a pin's evidence back to what it measured."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.measure import workloads
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.model.measurement import Workload
from envmatrix.model.pin import Baseline, Gain
from envmatrix.model.progress import Progress
from envmatrix.store import checksums


def benchmark(
    baseline: Baseline, folder: Path, timeout: float, named: Sequence[Path] = ()
) -> BenchmarkOptions:
    """The evidence's files are in the pin's `folder`, unless others of their names are `named`."""
    return BenchmarkOptions(
        tuple(_workload(baseline, gain, folder, named) for gain in baseline.results),
        precision=baseline.precision,
        threads=baseline.threads,
        timeout=timeout,
        metric=baseline.metric,
        batch_size=baseline.batch_size,
        steps=baseline.steps,
        better=baseline.better or "lower",
    )


def working_folder(baseline: Baseline, folder: Path) -> Path | None:
    """Where the evidence's workers started, for a pin in `folder`. None if that is gone."""
    start = folder / baseline.folder
    return start.resolve() if start.is_dir() else None


def announce(
    baseline: Baseline, measured: BenchmarkOptions, named: Sequence[Path], progress: Progress
) -> list[str]:
    """Say which of the user's code is about to run. The result's notes on that are returned."""
    known = {Path(gain.file).name for gain in baseline.results if gain.file}
    notes = [
        f"{file} is not measured: it is no file of the evidence."
        for file in named
        if file.name not in known
    ]
    for gain, workload in zip(baseline.results, measured.workloads, strict=True):
        if gain.file and workload.path and checksums.sha256(Path(workload.path)) != gain.sha256:
            note = f"{gain.file} has changed since the evidence was measured."
            progress.warning(f"{note} It is about to be run; Ctrl-C stops that.")
            notes.append(note)
    if baseline.command:
        progress.notice(f"The pin's evidence is from: {shlex.join(baseline.command.arguments)}")
    return notes


def _workload(baseline: Baseline, gain: Gain, folder: Path, named: Sequence[Path]) -> Workload:
    if baseline.command:
        return workloads.of_command(baseline.command, baseline.metric, folder / baseline.folder)
    if not gain.file:
        return workloads.chosen([gain.workload])[0]
    path = next((file for file in named if file.name == Path(gain.file).name), folder / gain.file)
    if not path.is_file():
        raise BadInput(
            f"the evidence is from {gain.file}, which is not at {path}",
            "name it with `check --workload-file FILE`, or with `upgrade --workload FILE`",
        )
    return replace(workloads.chosen([str(path)])[0], name=gain.workload)
