"""The evidence for a pin: noted when a run ends, and found again when its stack is pinned."""

from __future__ import annotations

import datetime
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from envmatrix.analysis.timings import timings
from envmatrix.formats import pins
from envmatrix.model.lock import Lock
from envmatrix.model.pin import Baseline, EvidencePrecision, Gain
from envmatrix.model.results import Timing, Verdict
from envmatrix.model.secrets import MASK, redact_command, shown_value
from envmatrix.store import checksums
from envmatrix.store.home import Home
from envmatrix.store.runs import RunOutcome, outcomes

if TYPE_CHECKING:
    from envmatrix.measure.benchmark_options import BenchmarkOptions
    from envmatrix.measure.session import Session


def record(session: Session, verdict: Verdict | None = None) -> None:
    """Note the evidence of every stack whose steps were timed, remedies included."""
    pool = session.pool
    best = verdict.best if verdict else None
    found = {}
    # Stacks that differ only in their driver have one identity. The best one's counts: it is last.
    for number in sorted(pool.locks, key=lambda number: number == best):
        if session.benchmark.metric == "time" and (baseline := of_stack(session, number)):
            found[pool.identity(pool.locks[number])] = baseline
    outcome = RunOutcome(time.time(), found, is_bisect=verdict is not None)
    if best is not None:
        good = pool.locks[best]
        outcome = replace(outcome, good=_without_secrets(good), good_identity=pool.identity(good))
    session.log.folder.save_outcome(outcome)


def measured(home: Home, lock: Lock) -> list[Baseline]:
    """What the runs on this machine found of a lock, the latest first."""
    found = []
    for _, outcome in outcomes(home):
        for device in ("gpu", "cpu"):
            baseline = outcome.baselines.get(lock.identity(device))
            if baseline and baseline.device == device:
                found.append(baseline)
    return found


def carried_over(baseline: Baseline, folder: Path, *, is_changed: bool) -> Baseline:
    """The evidence in a pin that lies in `folder`, with absolute paths, for its next version."""
    results = tuple(
        replace(gain, file=str(folder / gain.file)) if gain.file else gain
        for gain in baseline.results
    )
    return replace(
        baseline,
        folder=str(folder / baseline.folder),
        results=results,
        before_update=baseline.before_update or is_changed,
    )


def portable(baseline: Baseline, folder: Path) -> Baseline | None:
    """The evidence with paths relative to a pin's folder. None if its command cannot have them."""
    start = pins.relative(Path(baseline.folder), folder) or "."
    command = baseline.command
    if command:
        words = [_portable_word(word, folder, folder / start) for word in command.arguments]
        if None in words:
            return None
        command = replace(command, arguments=tuple(map(str, words)))
    has_own_code = command or any(gain.file for gain in baseline.results)
    return replace(
        baseline,
        folder=start if has_own_code else ".",
        command=command,
        results=tuple(_portable_gain(gain, folder) for gain in baseline.results),
    )


def _portable_gain(gain: Gain, folder: Path) -> Gain:
    if not gain.file:
        return gain
    file = pins.relative(Path(gain.file), folder) or Path(gain.file).name
    return replace(gain, file=file, workload=file)


def _portable_word(word: str, folder: Path, start: Path) -> str | None:
    """A command's word, with a path in it relative to `start`. None if it cannot be stored."""
    if MASK in word:
        return None
    option, equals, value = word.rpartition("=")
    if not value.startswith("/"):
        return word
    if not pins.relative(Path(value), folder):
        return None
    return option + equals + os.path.relpath(value, start)


def _without_secrets(lock: Lock) -> Lock:
    masked = tuple((name, shown_value(name, value)) for name, value in lock.variables)
    kept = tuple(pair for pair in lock.kept_variables if pair in masked)
    return replace(lock, variables=masked, kept_variables=kept)


def of_stack(session: Session, number: int) -> Baseline | None:
    """What a session has shown of one stack. None if no workload had two sound rounds."""
    benchmark = session.benchmark
    testbed = session.testbed
    gains = []
    runtime = None
    bursts = session.evidence.by(benchmark.metric)  # as `check` measures them again
    for timing in timings(bursts, [number], benchmark.names, benchmark.precision):
        if timing.case.precision == benchmark.precision and timing.rounds > 1:
            gains.append(_gain(timing, benchmark))
            runtime = timing.latest.runtime
    if not gains:
        return None
    host = testbed.site.host
    if host.gpu and runtime and runtime.driver:
        host = replace(host, driver=runtime.driver)
    first = benchmark.workloads[0]
    command = None if first.path else first.command  # a file is named by its gain
    if command:
        command = replace(command, arguments=tuple(redact_command(command.arguments)))
    return Baseline(
        date=datetime.date.today(),
        device=testbed.device,
        precision=cast(EvidencePrecision, benchmark.precision),
        host=host,
        results=tuple(gains),
        folder=str(testbed.folder),
        threads=benchmark.threads,
        command=command,
        cuda=runtime.cuda if runtime else None,
        cudnn=runtime.cudnn if runtime else None,
        batch_size=benchmark.batch_size,
        metric=benchmark.metric,
        better=benchmark.better if benchmark.metric == "score" else None,
        steps=benchmark.steps,
    )


def _gain(timing: Timing, benchmark: BenchmarkOptions) -> Gain:
    file = benchmark.workload(timing.case.workload).path
    gain = Gain(
        workload=timing.case.workload,
        rounds=timing.rounds,
        file=file,
        sha256=checksums.sha256(Path(file)) if file and Path(file).exists() else None,
    )
    speedup = timing.speedup
    if not (speedup and speedup.interval and benchmark.metric == "time"):
        return gain
    value, low, high = (float(f"{number:.3g}") for number in (speedup.value, *speedup.interval))
    return replace(gain, speedup=value, low=low, high=high, rounds=speedup.rounds)
