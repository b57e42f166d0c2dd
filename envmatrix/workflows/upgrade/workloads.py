"""What an upgrade measures: the workloads that are given, or else those of the pin's evidence."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.model import defaults
from envmatrix.model.measurement import has_control
from envmatrix.model.pin import Baseline, Hold, Pin
from envmatrix.model.progress import Progress
from envmatrix.options import UpgradeOptions
from envmatrix.workflows.pins import evidence_workloads
from envmatrix.workflows.setup import measuring


def working_folder(options: UpgradeOptions, pin: Pin, folder: Path) -> Path | None:
    """Where workers start, for a pin in `folder`. None for where the user is."""
    baseline = _evidence_to_repeat(options, pin)
    return evidence_workloads.working_folder(baseline, folder) if baseline else None


def benchmark(
    options: UpgradeOptions, pin: Pin, folder: Path, progress: Progress
) -> tuple[BenchmarkOptions, list[str]]:
    """The benchmark for a pin in `folder`, and notes on it."""
    baseline = _evidence_to_repeat(options, pin)
    if not baseline:
        return _given(options, pin), []
    own = evidence_workloads.benchmark(baseline, folder, options.timeout)
    own = replace(
        own,
        precision=options.precision or own.precision,
        threads=options.threads or own.threads,
        metric=own.metric if options.metric == defaults.METRIC else options.metric,
        batch_size=options.batch_size or own.batch_size,
        steps=options.steps or own.steps,
        better=options.better or own.better,
    )
    return own, evidence_workloads.announce(baseline, own, (), progress)


def would_show(benchmark: BenchmarkOptions, hold: Hold) -> bool:
    """Whether the benchmark measures what a hold's fault was in, so that it can tell a fix."""
    names = {Path(name).name for name in benchmark.names}
    metric = "time" if hold.kind == "slower" else hold.kind
    is_its_metric = hold.ratio is None or benchmark.metric == metric
    is_its_case = Path(hold.workload).name in names and benchmark.precision == hold.precision
    return is_its_case and is_its_metric


def _evidence_to_repeat(options: UpgradeOptions, pin: Pin) -> Baseline | None:
    return None if options.workloads or options.command else pin.baseline


def _given(options: UpgradeOptions, pin: Pin) -> BenchmarkOptions:
    """The evidence's precision is the default, where the workloads take one."""
    given = measuring.benchmark_options(options)
    if not pin.lock.framework and any(workload.is_built_in for workload in given.workloads):
        raise BadInput(
            "the pin has no framework for the standard benchmark",
            "pass --workload FILE, or a command after --",
        )
    takes_default = not (options.precision or given.has_script) and has_control(given.precision)
    if takes_default and pin.baseline and has_control(pin.baseline.precision):
        return replace(given, precision=pin.baseline.precision)
    return given
