"""Finding an earlier run on this machine, and its result."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from envmatrix.analysis.evidence import Evidence, Gauge
from envmatrix.analysis.timings import timings
from envmatrix.errors import BadInput
from envmatrix.formats import run_records
from envmatrix.model.choices import Metric
from envmatrix.model.measurement import CONTROL, Measurement
from envmatrix.model.record import RunRecord
from envmatrix.model.results import PastRun, Table
from envmatrix.report import documents
from envmatrix.report.anonymous import anonymous
from envmatrix.store import records
from envmatrix.store.home import Home
from envmatrix.store.runs import RunFolder, past_runs


def find(home: Home, name: str | None, command: str = "") -> PastRun:
    """The last run of a `command` that finished, or the one whose name starts or ends like this."""
    runs = past_runs(home)
    if not name:
        finished = [run for run in runs if run.answer and run.command.startswith(command)]
        if not finished:
            raise BadInput(
                f"no {command or 'run'} has finished on this machine", "see `envmatrix list`"
            )
        return max(finished, key=lambda run: Path(run.path, "run.json").stat().st_mtime)
    word = Path(name).name
    fitting = [run for run in runs if word and (run.run.startswith(word) or run.run.endswith(word))]
    if len(fitting) != 1:
        found = f"{len(fitting)} runs are" if fitting else "no run is"
        raise BadInput(f"{found} named like {name!r}", "`envmatrix list` shows their names")
    return fitting[0]


def document(run: PastRun) -> dict[str, Any]:
    """A run's result as `--json` printed it, less whatever tells of this user."""
    kept = records.read(Path(run.path, "result.json")) or _from_rounds(run)
    cleaned: dict[str, Any] = anonymous(documents.HEAD | kept)
    return cleaned


def record(run: PastRun) -> RunRecord:
    try:
        return run_records.read(document(run))
    except ValueError as error:
        raise BadInput(f"the result of run {run.run} is damaged: {error}") from None


def _from_rounds(run: PastRun) -> dict[str, Any]:
    """A run that kept no result, such as an unfinished one, still has its times."""
    folder = RunFolder(Path(run.path), run.command, "")
    rounds = folder.rounds()
    stacks = folder.summaries()
    seen = [measurement for measured in rounds for measurement in measured.measurements]
    if not seen:
        raise BadInput(f"run {run.run} has measured nothing yet")
    workloads = tuple(dict.fromkeys(m.case.workload for m in seen))
    precision = next((m.case.precision for m in seen if m.case.precision != CONTROL), CONTROL)
    metric = _metric_of(seen)
    table = Table(
        run=run.run,
        folder=run.path,
        device="gpu" if any(m.runtime and m.runtime.device == "gpu" for m in seen) else "cpu",
        gpu=None,
        precision=precision,
        metric=metric,
        workloads=workloads,
        stacks=stacks,
        timings=tuple(
            timings(Evidence(rounds, Gauge(metric=metric)), stacks, workloads, precision)
        ),
        rounds=len(rounds),
        seconds=sum(measured.seconds for measured in rounds),
        notes=(f"Only its times are on record. Its answer: {run.answer or 'none yet'}.",),
    )
    plain: dict[str, Any] = json.loads(json.dumps(documents.table(table)))
    return plain | {"command": run.command}


def _metric_of(seen: list[Measurement]) -> Metric:
    """A round does not store its metric, but it takes only the readings that the metric needs."""
    if any(found.peak_bytes for found in seen):
        return "memory"
    if any(found.score is not None for found in seen):
        return "score"
    if any(found.seconds for found in seen) or all(found.failure for found in seen):
        return "time"
    return "leak" if any(found.trace for found in seen) else "startup"
