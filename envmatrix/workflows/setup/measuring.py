"""From a command's options to what a session needs: a testbed, and the benchmark's options."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.executors.base import Executor
from envmatrix.executors.local import LocalExecutor
from envmatrix.measure import scripts, user_code, workloads
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.testbed import Testbed
from envmatrix.model import defaults
from envmatrix.model.lock import Device
from envmatrix.model.measurement import AS_IS, Command, Workload
from envmatrix.options import MeasuringOptions, TestbedOptions, TrainingOptions
from envmatrix.workflows.setup import settings
from envmatrix.workflows.setup.toolchain import Toolchain


def benchmark_options(options: TrainingOptions) -> BenchmarkOptions:
    """With no workload named, `run` and `bisect` take the standard benchmark, and `doctor` none."""
    precision: str = options.precision or defaults.PRECISION
    chosen: tuple[Workload, ...] = ()
    if options.command:
        command = _command(options)
        metric = options.metric if isinstance(options, MeasuringOptions) else "time"
        chosen = (workloads.of_command(command, metric),)
        if chosen[0].is_opaque and not user_code.reads_precision(command, Path.cwd()):
            precision = AS_IS
    elif options.workloads or isinstance(options, MeasuringOptions):
        chosen = workloads.chosen(options.workloads)
    benchmark = BenchmarkOptions(
        chosen,
        precision=precision,
        threads=options.threads,
        timeout=options.timeout,
        batch_size=options.batch_size,
    )
    if options.batch_size and chosen and all(workload.is_script for workload in chosen):
        raise BadInput(
            "--batch-size cannot reach into a script",
            "pass it as an argument, as in --extract steps -- python train.py --batch-size 64",
        )
    if benchmark.has_script and not options.precision:
        benchmark = scripts.without_precision(benchmark)
    if not isinstance(options, MeasuringOptions):
        return benchmark
    return replace(
        benchmark, metric=options.metric, steps=options.steps, better=options.better or "lower"
    )


def _command(options: TrainingOptions) -> Command:
    if not isinstance(options, MeasuringOptions):
        return Command(options.command, extract="steps")  # `doctor` always looks inside
    return Command(
        options.command, extract=options.extract, warmup=options.warmup, samples=options.samples
    )


@contextmanager
def open_testbed(
    toolchain: Toolchain,
    options: TestbedOptions,
    command_line: str,
    *,
    prefer_cpu: bool = False,
    preferred_hardware: str | None = None,
    folder: Path | None = None,
) -> Iterator[Testbed]:
    """This host, or a cluster's nodes. On a cluster this may wait in the queue, to see a node.

    `prefer_cpu` decides what `--device auto` means. Workers start in `folder`, or else here.
    """
    on_cpu = options.device == "cpu" or (options.device == "auto" and prefer_cpu)
    with ExitStack() as jobs:
        executor: Executor = LocalExecutor(toolchain.progress, on_cpu=on_cpu)
        if slurm := settings.slurm(options):
            from envmatrix.executors.slurm.executor import connected, no_docker

            if options.backend == "docker":
                raise no_docker()
            cluster = connected(
                slurm,
                toolchain.build_cache,
                command_line,
                toolchain.progress,
                on_cpu=on_cpu,
                preferred_hardware=preferred_hardware,
            )
            executor = jobs.enter_context(cluster)
        site = executor.site()
        gpu = None if on_cpu else site.gpu
        device: Device = "gpu" if gpu or options.device == "gpu" else "cpu"
        yield Testbed(
            resolver=toolchain.resolver,
            builder=toolchain.builder(device),
            executor=executor,
            site=site,
            gpu=gpu,
            folder=folder or Path.cwd(),
            backend=toolchain.backend,
            containers=toolchain.containers,
            build_cache=toolchain.build_cache,
            progress=toolchain.progress,
        )
