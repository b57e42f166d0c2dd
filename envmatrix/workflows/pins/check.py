"""Measuring a pin's evidence again."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from envmatrix.analysis import holding
from envmatrix.analysis.changes import changes
from envmatrix.analysis.decide import standing
from envmatrix.analysis.timings import timings
from envmatrix.errors import BadInput, BuildFailed
from envmatrix.measure import workloads
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.session import Session, open_session
from envmatrix.measure.stack_pool import StackPool
from envmatrix.model.measurement import CONTROL, Case, Host, RoundRequest, Workload
from envmatrix.model.pin import Baseline, Checked, Gain, Recheck
from envmatrix.model.stack import Saved, Stack
from envmatrix.report import documents, pins
from envmatrix.store import records
from envmatrix.workflows.pins.sync import read_pin
from envmatrix.workflows.workspace import Workspace


def check(
    workspace: Workspace,
    saved: Saved,
    other: Stack | None,
    files: Sequence[Path],
    threshold: float,
    timeout: float,
    command: str,
) -> Checked:
    """Hold the pin, or an `other` stack, to the evidence. `files` stand for its workload files."""
    pin, file = read_pin(saved), saved.label
    if not (baseline := pin.baseline):
        name = shlex.quote(file)
        raise BadInput(
            f"{file} has no evidence to check",
            f"measure a speed-up over fp32 with `envmatrix run {name}`, then use `pin --update`",
        )
    if baseline.device == "cpu":
        workspace.prefer("cpu")
    workspace.preferred_hardware = baseline.host.hardware
    host = workspace.site.host
    moved = changes(_facts(baseline.host), _facts(host))
    if host.hardware != baseline.host.hardware:
        return Checked(
            verdict="not-applicable",
            stack=pin.lock.summary,
            baseline=baseline,
            host=host,
            host_changes=moved,
        )
    home, known = saved.folder, {Path(gain.file).name for gain in baseline.results if gain.file}
    chosen = tuple(_workload(baseline, gain, home, files) for gain in baseline.results)
    changed = [
        f"{gain.file} has changed since the evidence was measured."
        for gain, workload in zip(baseline.results, chosen, strict=True)
        if gain.file and workload.path and records.sha256(Path(workload.path)) != gain.sha256
    ]
    for note in changed:
        workspace.progress.warning(f"{note} It is about to be run; Ctrl-C stops that.")
    notes = [
        f"{path} is not measured: it is no file of the evidence."
        for path in files
        if path.name not in known
    ]
    notes += changed
    method = BenchmarkOptions(
        chosen, baseline.precision, baseline.threads, timeout, batch_size=baseline.batch_size
    )
    if baseline.command:
        workspace.progress.notice(
            f"The pin's evidence is from: {shlex.join(baseline.command.arguments)}"
        )
    pool = StackPool(
        workspace, [other or Stack(saved=Saved(file, str(Path(saved.path).absolute())))]
    )
    pool.resolve([0], essential=[0])
    here = Path.cwd()
    try:
        if (home / baseline.folder).is_dir():
            os.chdir(home / baseline.folder)
        with open_session(
            workspace, pool, method, command, first=[0], essential=[0], question="check"
        ) as session:
            session.announce_runs(1, holding.FEWEST_ROUNDS, at_least=True)
            rechecks = _measure(session, baseline, threshold)
            states = {recheck.state for recheck in rechecks}
            verdict = next(state for state in holding.WORST_FIRST if state in states)
            table, notes = session.table([0]), [*notes, *_loaded(baseline, session)]
            stack, seen = pool.summary(0), {d for t in table.timings for d in t.drivers}
            if workspace.gpu and seen:  # on a cluster, the rounds may have been on other nodes
                host = replace(host, driver=", ".join(sorted(seen)))
                moved = changes(_facts(baseline.host), _facts(host))
            result = Checked(
                verdict=verdict,
                stack=stack,
                baseline=baseline,
                host=host,
                host_changes=moved,
                rechecks=rechecks,
                table=table,
                notes=tuple(notes),
                is_own_stack=other is None,
            )
            session.finish(verdict, documents.table(table) | {"answer": pins.check_answer(result)})
    finally:
        os.chdir(here)
    if failure := next((r.failure for r in rechecks if r.failure and r.failure.untried), None):
        raise BuildFailed(failure.reason, log=failure.log)
    return result


def _facts(host: Host) -> dict[str, str]:
    return {key: str(value) for key, value in asdict(host).items() if value is not None}


def _workload(baseline: Baseline, gain: Gain, home: Path, files: Sequence[Path]) -> Workload:
    if baseline.command:
        return workloads.of_command(baseline.command)
    if not gain.file:
        return workloads.chosen([gain.workload])[0]
    given = (file for file in files if file.name == Path(gain.file).name)
    path = next(given, home / gain.file)
    if not path.is_file():
        raise BadInput(
            f"the evidence is from {gain.file}, which is not at {path}",
            "name it with --workload-file FILE",
        )
    return Workload(gain.workload, workloads.chosen([str(path)])[0].path)


def _measure(session: Session, baseline: Baseline, threshold: float) -> tuple[Recheck, ...]:
    """Further rounds go only to the workloads that are undecided."""
    evidence, method = session.evidence, session.method

    def judged(gain: Gain, name: str) -> Recheck:
        case = Case(name, method.precision)
        for found in (standing(evidence, 0, c) for c in (case, Case(name, CONTROL))):
            if found.state in ("broken", "untried"):
                return Recheck(gain, "lost", None, found.failure)
        measured = (t.speedup for t in timings(evidence, [0], [name], method.precision))
        speedup = next(filter(None, measured), None)
        return Recheck(gain, holding.holding(gain, speedup, threshold), speedup, None)

    while True:
        rechecks = dict(zip(method.names, map(judged, baseline.results, method.names), strict=True))
        played = {n: len(evidence.sightings(0, Case(n, method.precision))) for n in rechecks}
        undecided = [
            name
            for name, recheck in rechecks.items()
            if recheck.state == "inconclusive" and played[name] < holding.MOST_ROUNDS
        ]
        if not undecided:
            return tuple(rechecks.values())
        rounds_after = max(holding.FEWEST_ROUNDS - played[undecided[0]] - 1, 0)
        session.ask(*(RoundRequest((0,), name) for name in undecided), rounds_after=rounds_after)


def _loaded(baseline: Baseline, session: Session) -> Iterator[str]:
    if baseline.before_update:
        yield "The evidence is from before the pin was last updated."
    seen = session.evidence.sightings(0, Case(session.method.names[0], CONTROL))[
        -1
    ].measurement.runtime
    pairs = (
        [("CUDA", baseline.cuda, seen.cuda), ("cuDNN", baseline.cudnn, seen.cudnn)] if seen else []
    )
    for title, was, now in pairs:
        if was and now and was != now:
            yield f"{title} {now} is loaded, where the evidence had {was}."
