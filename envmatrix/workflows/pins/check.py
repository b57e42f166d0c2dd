"""Measuring a pin's evidence again, beside the stack from before its update if it has one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from envmatrix.analysis import holding
from envmatrix.analysis.changes import changes
from envmatrix.errors import BadInput, BuildFailed, Unavailable
from envmatrix.measure import scripts
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.long_look import Allowance
from envmatrix.measure.round_progress import announce_runs
from envmatrix.measure.session import Session, open_session
from envmatrix.measure.table import tabulate
from envmatrix.measure.testbed import Testbed
from envmatrix.model import defaults, units
from envmatrix.model.lock import Lock
from envmatrix.model.measurement import Case, Host
from envmatrix.model.pin import Baseline, Change, Checked, Pin
from envmatrix.model.progress import Progress
from envmatrix.model.stack import Saved, Stack
from envmatrix.options import CheckOptions, StackOptions
from envmatrix.report import checks, documents, suggestions
from envmatrix.workflows.pins import evidence_workloads, files
from envmatrix.workflows.pins.rechecks import EARLIER_STACK, Rechecks
from envmatrix.workflows.setup import measuring
from envmatrix.workflows.setup.stacks import StackReader, pin_named
from envmatrix.workflows.setup.toolchain import Toolchain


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
            f"measure it with `{suggestions.to_gather_evidence(saved.label, pin.lock)}`",
        )
    with measuring.open_testbed(
        Toolchain.of(options, progress),
        options,
        command_line,
        prefer_cpu=baseline.device == "cpu",
        preferred_hardware=baseline.host.hardware,
        folder=evidence_workloads.working_folder(baseline, saved.folder),
    ) as testbed:
        host = testbed.site.host
        earlier = _earlier(pin, testbed, stack if options.stack else None)
        # Two stacks can be compared on any GPU, or on any processor. A speed-up is of one model.
        can_compare = earlier and testbed.device == baseline.device
        if host.hardware != baseline.host.hardware and not can_compare:
            return Checked(
                verdict="not-applicable",
                stack=pin.lock.summary,
                baseline=baseline,
                host=host,
                host_changes=_host_changes(baseline, host),
            )
        named = options.workload_files
        benchmark = evidence_workloads.benchmark(baseline, saved.folder, options.timeout, named)
        notes = evidence_workloads.announce(baseline, benchmark, named, progress)
        stacks = [Stack(saved=Saved(earlier.name, saved.path)), stack] if earlier else [stack]

        def measure(own: BenchmarkOptions) -> Checked:
            with open_session(
                testbed,
                stacks,
                own,
                command_line=command_line,
                question="check",
                essential=[len(stacks) - 1],
                locks={EARLIER_STACK: earlier} if earlier else None,
                long_allowance=Allowance.of_budget(units.parse_duration(defaults.BUDGET), own),
                checks_scripts=True,
            ) as session:
                rounds = holding.FEWEST_ROUNDS
                announce_runs(progress, own, stacks=len(stacks), rounds=rounds, at_least=True)
                return _check(session, pin, options, notes)

        result = scripts.measured_rightly(benchmark, measure, progress)
    for recheck in result.rechecks:
        if recheck.failure and recheck.failure.untried:
            raise BuildFailed(recheck.failure.reason, log=recheck.failure.log)
    return result


def _earlier(pin: Pin, testbed: Testbed, other: Stack | None) -> Lock | None:
    """The stack to measure beside the one that is checked, unless the two are the same."""
    checked = testbed.resolver.lock(other) if other else pin.lock
    earlier = pin.earlier or pin.lock
    return None if earlier.identity(testbed.device) == checked.identity(testbed.device) else earlier


def _check(session: Session, pin: Pin, options: CheckOptions, notes: Sequence[str]) -> Checked:
    baseline = pin.baseline
    assert baseline
    judge = Rechecks(session, baseline, options.threshold, needs_earlier=bool(pin.earlier))
    rechecks = judge.measure()
    table = tabulate(session, range(session.pool.given))
    for recheck in rechecks:
        if recheck.failure and recheck.failure.is_host_limit:
            session.finish("not measured here", documents.table(table))
            raise Unavailable(
                f"{table.stacks[judge.stack].name} was not measured here: {recheck.failure.reason}",
                "check it on a host that can run it",
                log=recheck.failure.log,
            )
    states = {recheck.state for recheck in rechecks}
    verdict = next(state for state in holding.WORST_FIRST if state in states)
    host = session.testbed.site.host
    drivers = {driver for timing in table.timings for driver in timing.drivers}
    if session.testbed.gpu and drivers:  # on a cluster, the rounds may have been on other nodes
        host = replace(host, driver=", ".join(sorted(drivers)))
    result = Checked(
        verdict=verdict,
        stack=table.stacks[judge.stack],
        earlier=None if judge.stack == EARLIER_STACK else table.stacks[EARLIER_STACK],
        baseline=baseline,
        host=host,
        host_changes=_host_changes(baseline, host),
        rechecks=rechecks,
        side_changes=tuple(judge.side_changes()),
        table=table,
        notes=(*notes, *_notes_on_libraries(baseline, session, judge.stack)),
        is_own_stack=not options.stack,
    )
    session.finish(verdict, documents.table(table) | {"answer": checks.answer(result)})
    return result


def _host_changes(baseline: Baseline, host: Host) -> tuple[Change, ...]:
    """How a host differs from the one that the evidence is from."""

    def facts(of: Host) -> dict[str, str]:
        return {key: str(value) for key, value in asdict(of).items() if value is not None}

    return changes(facts(baseline.host), facts(host))


def _notes_on_libraries(baseline: Baseline, session: Session, stack: int) -> Iterator[str]:
    if baseline.before_update:
        yield "The evidence is from before the pin was last updated."
    benchmark = session.benchmark
    case = Case(benchmark.names[0], benchmark.precision)
    runtime = session.evidence.by(benchmark.metric).sightings(stack, case)[-1].measurement.runtime
    if not runtime:
        return
    libraries = (("CUDA", baseline.cuda, runtime.cuda), ("cuDNN", baseline.cudnn, runtime.cudnn))
    for title, was, now in libraries:
        if was and now and was != now:
            yield f"{title} {now} is loaded, where the evidence had {was}."
