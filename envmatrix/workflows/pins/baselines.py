"""The evidence for a pin: noted when a run ends, and found again when its stack is pinned."""

from __future__ import annotations

import datetime
import os
import time
from dataclasses import replace
from pathlib import Path

from envmatrix.analysis.timings import timings
from envmatrix.formats import pins
from envmatrix.measure.session import Session
from envmatrix.model.lock import Lock
from envmatrix.model.pin import Baseline, Gain
from envmatrix.model.results import Verdict
from envmatrix.model.secrets import MASK, redact_command, shown_value
from envmatrix.store import records
from envmatrix.store.runs import RunOutcome, outcomes
from envmatrix.workflows.workspace import Workspace


def record(workspace: Workspace, session: Session, verdict: Verdict | None = None) -> None:
    """For every stack that has a speed-up, remedies included."""
    pool = session.pool
    found = {
        pool.identity(pool.locks[number]): baseline
        # Stacks that differ only in their driver have one identity, and the good one's counts.
        for number in sorted(pool.locks, key=lambda n: bool(verdict and n == verdict.best))
        if (baseline := _of_stack(workspace, session, number))
    }
    outcome = RunOutcome(time.time(), found, is_bisect=verdict is not None)
    if verdict and verdict.best is not None:
        good = pool.locks[verdict.best]
        masked = tuple((name, shown_value(name, value)) for name, value in good.variables)
        kept = tuple(pair for pair in good.kept_variables if pair in masked)
        outcome = replace(
            outcome,
            good=replace(good, variables=masked, kept_variables=kept),
            good_identity=pool.identity(good),
        )
    session.folder.save_outcome(outcome)


def measured(workspace: Workspace, lock: Lock) -> list[Baseline]:
    """What the runs on this machine found of a lock, the latest first."""
    return [
        baseline
        for _, outcome in outcomes(workspace.home)
        for device in ("gpu", "cpu")
        if (baseline := outcome.baselines.get(lock.identity(device))) and baseline.device == device
    ]


def portable(baseline: Baseline, folder: Path) -> Baseline | None:
    """With its paths relative to a pin's folder, or None if its command cannot be written so."""
    start = pins.relative(Path(baseline.folder), folder) or "."
    command = baseline.command
    if command:
        words = [_word(word, folder, folder / start) for word in command.arguments]
        if None in words:
            return None
        command = replace(command, arguments=tuple(map(str, words)))

    def placed(gain: Gain) -> Gain:
        file = gain.file and (pins.relative(Path(gain.file), folder) or Path(gain.file).name)
        return replace(gain, file=file, workload=file or gain.workload)

    has_own_code = command or any(gain.file for gain in baseline.results)
    return replace(
        baseline,
        folder=start if has_own_code else ".",
        command=command,
        results=tuple(map(placed, baseline.results)),
    )


def _word(word: str, folder: Path, start: Path) -> str | None:
    option, equals, value = word.rpartition("=")
    if MASK in word or (value.startswith("/") and not pins.relative(Path(value), folder)):
        return None
    return option + equals + os.path.relpath(value, start) if value.startswith("/") else word


def _of_stack(workspace: Workspace, session: Session, number: int) -> Baseline | None:
    method, gains, runtime = session.method, [], None
    for timing in timings(session.evidence, [number], method.names, method.precision):
        speedup, file = timing.speedup, method.workload(timing.case.workload).path
        if speedup and speedup.interval:
            value, low, high = (float(f"{x:.3g}") for x in (speedup.value, *speedup.interval))
            sha256 = records.sha256(Path(file)) if file and Path(file).exists() else None
            gains.append(
                Gain(
                    workload=timing.case.workload,
                    speedup=value,
                    low=low,
                    high=high,
                    rounds=speedup.rounds,
                    file=file,
                    sha256=sha256,
                )
            )
            runtime = timing.latest.runtime
    if not gains or method.metric != "time":
        return None
    command, host = method.workloads[0].command, workspace.site.host
    return Baseline(
        date=datetime.date.today(),
        device=workspace.device,
        precision="bf16" if method.precision == "bf16" else "fp16",
        host=replace(host, driver=runtime.driver or host.driver) if runtime and host.gpu else host,
        results=tuple(gains),
        folder=str(Path.cwd()),
        threads=method.threads,
        command=command and replace(command, arguments=tuple(redact_command(command.arguments))),
        cuda=runtime.cuda if runtime else None,
        cudnn=runtime.cudnn if runtime else None,
        batch_size=method.batch_size,
    )
