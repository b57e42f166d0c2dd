"""Measuring a pin's evidence again."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from envmatrix.analysis import holding
from envmatrix.analysis.changes import changes
from envmatrix.analysis.decide import standing
from envmatrix.analysis.timings import timings
from envmatrix.errors import BadInput, BuildFailed, Unavailable
from envmatrix.measure import workloads
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.round_progress import announce_runs
from envmatrix.measure.session import Session, open_session
from envmatrix.measure.table import tabulate
from envmatrix.model.measurement import CONTROL, Case, Host, RoundRequest, Workload
from envmatrix.model.pin import Baseline, Change, Checked, Gain, Recheck
from envmatrix.model.progress import Progress
from envmatrix.model.stack import Saved, Stack
from envmatrix.options import CheckOptions, StackOptions
from envmatrix.report import documents, pins
from envmatrix.store import checksums
from envmatrix.workflows.pins import files
from envmatrix.workflows.setup import measuring
from envmatrix.workflows.setup.stacks import StackReader, pin_named
from envmatrix.workflows.setup.toolchain import Toolchain

_STACK = 0  # the number of the session's only stack


def check(options: CheckOptions, progress: Progress, command_line: str) -> Checked:
    """Hold the pin, or another stack, to the pin's evidence."""
    saved = pin_named(options.pin, progress)
    if options.stack:
        stack = StackReader(StackOptions(), progress).named(options.stack, "--stack")
    else:
        stack = Stack(saved=Saved(saved.label, str(Path(saved.path).absolute())))
    pin = files.read_pin(saved)
    baseline = pin.baseline
    if not baseline:
        raise BadInput(
            f"{saved.label} has no evidence to check",
            f"measure a speed-up over fp32 with `envmatrix run {shlex.quote(saved.label)}`, "
            "then use `pin --update`",
        )
    folder = saved.folder / baseline.folder
    with measuring.open_testbed(
        Toolchain.of(options, progress),
        options,
        command_line,
        prefer_cpu=baseline.device == "cpu",
        preferred_hardware=baseline.host.hardware,
        folder=folder.resolve() if folder.is_dir() else None,
    ) as testbed:
        host = testbed.site.host
        if host.hardware != baseline.host.hardware:
            return Checked(
                verdict="not-applicable",
                stack=pin.lock.summary,
                baseline=baseline,
                host=host,
                host_changes=_host_changes(baseline, host),
            )
        benchmark = _benchmark(baseline, saved.folder, options)
        notes = _announce(baseline, benchmark, options.workload_files, progress)
        with open_session(
            testbed,
            [stack],
            benchmark,
            command_line=command_line,
            question="check",
            essential=[_STACK],
        ) as session:
            announce_runs(
                progress, benchmark, stacks=1, rounds=holding.FEWEST_ROUNDS, at_least=True
            )
            result = _check(session, baseline, options, notes)
    for recheck in result.rechecks:
        if recheck.failure and recheck.failure.untried:
            raise BuildFailed(recheck.failure.reason, log=recheck.failure.log)
    return result


def _benchmark(baseline: Baseline, folder: Path, options: CheckOptions) -> BenchmarkOptions:
    """What the evidence measured. Its files are in the pin's `folder`, unless others are named."""
    return BenchmarkOptions(
        tuple(
            _workload(baseline, gain, folder, options.workload_files) for gain in baseline.results
        ),
        precision=baseline.precision,
        threads=baseline.threads,
        timeout=options.timeout,
        batch_size=baseline.batch_size,
    )


def _workload(baseline: Baseline, gain: Gain, folder: Path, named: Sequence[Path]) -> Workload:
    if baseline.command:
        return workloads.of_command(baseline.command, folder=folder / baseline.folder)
    if not gain.file:
        return workloads.chosen([gain.workload])[0]
    path = next((file for file in named if file.name == Path(gain.file).name), folder / gain.file)
    if not path.is_file():
        raise BadInput(
            f"the evidence is from {gain.file}, which is not at {path}",
            "name it with --workload-file FILE",
        )
    return replace(workloads.chosen([str(path)])[0], name=gain.workload)


def _announce(
    baseline: Baseline, benchmark: BenchmarkOptions, named: Sequence[Path], progress: Progress
) -> list[str]:
    """Say which of the user's code is about to run. The result's notes on that are returned."""
    known = {Path(gain.file).name for gain in baseline.results if gain.file}
    notes = [
        f"{file} is not measured: it is no file of the evidence."
        for file in named
        if file.name not in known
    ]
    for gain, workload in zip(baseline.results, benchmark.workloads, strict=True):
        if gain.file and workload.path and checksums.sha256(Path(workload.path)) != gain.sha256:
            note = f"{gain.file} has changed since the evidence was measured."
            progress.warning(f"{note} It is about to be run; Ctrl-C stops that.")
            notes.append(note)
    if baseline.command:
        progress.notice(f"The pin's evidence is from: {shlex.join(baseline.command.arguments)}")
    return notes


def _check(
    session: Session, baseline: Baseline, options: CheckOptions, notes: Sequence[str]
) -> Checked:
    rechecks = _measure(session, baseline, options.threshold)
    for recheck in rechecks:
        if recheck.failure and recheck.failure.is_host_limit:
            session.finish("not measured here", documents.table(tabulate(session, [_STACK])))
            raise Unavailable(
                f"{session.pool.summary(_STACK).name} was not measured here: "
                f"{recheck.failure.reason}",
                "check it on a host that can run it",
                log=recheck.failure.log,
            )
    states = {recheck.state for recheck in rechecks}
    verdict = next(state for state in holding.WORST_FIRST if state in states)
    table = tabulate(session, [_STACK])
    host = session.testbed.site.host
    drivers = {driver for timing in table.timings for driver in timing.drivers}
    if session.testbed.gpu and drivers:  # on a cluster, the rounds may have been on other nodes
        host = replace(host, driver=", ".join(sorted(drivers)))
    result = Checked(
        verdict=verdict,
        stack=session.pool.summary(_STACK),
        baseline=baseline,
        host=host,
        host_changes=_host_changes(baseline, host),
        rechecks=rechecks,
        table=table,
        notes=(*notes, *_notes_on_libraries(baseline, session)),
        is_own_stack=not options.stack,
    )
    session.finish(verdict, documents.table(table) | {"answer": pins.check_answer(result)})
    return result


def _measure(session: Session, baseline: Baseline, threshold: float) -> tuple[Recheck, ...]:
    """Measure each workload of the evidence until it is decided, or has had the most rounds."""
    benchmark = session.benchmark
    gains = dict(zip(benchmark.names, baseline.results, strict=True))

    def rounds_of(workload: str) -> int:
        return len(session.evidence.sightings(_STACK, Case(workload, benchmark.precision)))

    while True:
        rechecks = {name: _judged(session, name, gain, threshold) for name, gain in gains.items()}
        undecided = [
            name
            for name, recheck in rechecks.items()
            if recheck.state == "inconclusive" and rounds_of(name) < holding.MOST_ROUNDS
        ]
        if not undecided:
            return tuple(rechecks.values())
        requests = [RoundRequest((_STACK,), name) for name in undecided]
        rounds_after = max(holding.FEWEST_ROUNDS - rounds_of(undecided[0]) - 1, 0)
        session.ask(*requests, rounds_after=rounds_after)


def _judged(session: Session, workload: str, gain: Gain, threshold: float) -> Recheck:
    precision = session.benchmark.precision
    for case in (Case(workload, precision), Case(workload, CONTROL)):
        found = standing(session.evidence, _STACK, case)
        if found.state in ("broken", "untried"):
            return Recheck(gain, "lost", None, found.failure)
    measured = timings(session.evidence, [_STACK], [workload], precision)
    speedup = next((timing.speedup for timing in measured if timing.speedup), None)
    return Recheck(gain, holding.holding(gain, speedup, threshold), speedup, None)


def _host_changes(baseline: Baseline, host: Host) -> tuple[Change, ...]:
    """How a host differs from the one that the evidence is from."""

    def facts(of: Host) -> dict[str, str]:
        return {key: str(value) for key, value in asdict(of).items() if value is not None}

    return changes(facts(baseline.host), facts(host))


def _notes_on_libraries(baseline: Baseline, session: Session) -> Iterator[str]:
    if baseline.before_update:
        yield "The evidence is from before the pin was last updated."
    control = Case(session.benchmark.names[0], CONTROL)
    runtime = session.evidence.sightings(_STACK, control)[-1].measurement.runtime
    if not runtime:
        return
    libraries = (("CUDA", baseline.cuda, runtime.cuda), ("cuDNN", baseline.cudnn, runtime.cudnn))
    for title, was, now in libraries:
        if was and now and was != now:
            yield f"{title} {now} is loaded, where the evidence had {was}."
