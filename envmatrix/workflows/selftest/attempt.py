"""One trial, run as a command of its own, so that a crash or a hang costs only that trial."""

from __future__ import annotations

import json
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from envmatrix.host import processes
from envmatrix.model.secrets import redact_command
from envmatrix.model.selftest import TrialOutcome, TrialResult
from envmatrix.store import runs
from envmatrix.store.home import Home
from envmatrix.workflows.selftest.expectations import Printed
from envmatrix.workflows.selftest.trials import Trial

_GRACE_SECONDS = 10  # for a command to stop its workers
_LOG_LINES = 40
_LOG_LINE_LENGTH = 400
_MOST_PROBLEMS = 12


@dataclass(frozen=True, kw_only=True)
class _Ended:
    """This is how a trial's command ended."""

    exit_code: int
    output: str
    errors: str
    was_stopped: bool


def not_started(trial: Trial) -> TrialResult:
    return TrialResult(
        name=trial.name,
        title=trial.title,
        command=f"envmatrix {_command_line(trial)}",
        outcome="unfinished",
        problems=("The selftest's time ended before this trial began.",),
    )


def attempt(trial: Trial, home: Home, seconds: float) -> TrialResult:
    """Run a trial, for at most so many seconds."""
    started = time.monotonic()
    ended = _run(trial, seconds)
    document = _document(ended.output)
    outcome, problems = _judged(trial, ended, document)
    return replace(
        not_started(trial),
        outcome=outcome,
        problems=tuple(problems[:_MOST_PROBLEMS]),
        seconds=time.monotonic() - started,
        exit_code=ended.exit_code,
        document=document,
        logs=() if outcome == "passed" else tuple(_logs(trial, ended, home)),
    )


def _words(trial: Trial) -> list[str]:
    command, *rest = trial.arguments
    return [command, "--json", *rest]


def _command_line(trial: Trial) -> str:
    """The words under which the command records its run."""
    return shlex.join(redact_command(_words(trial)))


def _run(trial: Trial, seconds: float) -> _Ended:
    with subprocess.Popen(
        [sys.executable, "-m", "envmatrix", *_words(trial)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as process:
        was_stopped = False
        try:
            output, errors = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            was_stopped = True
            output, errors = _stop(process)
        except KeyboardInterrupt:
            _stop(process)
            raise
    return _Ended(
        exit_code=process.returncode, output=output, errors=errors, was_stopped=was_stopped
    )


def _stop(process: subprocess.Popen[str]) -> tuple[str, str]:
    process.terminate()
    try:
        return process.communicate(timeout=_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()  # its workers' guards then end them
        return process.communicate()


def _document(output: str) -> Printed | None:
    try:
        document: Printed = json.loads(output)
    except ValueError:
        return None
    return document


def _judged(
    trial: Trial, ended: _Ended, document: Printed | None
) -> tuple[TrialOutcome, list[str]]:
    if not document and ended.was_stopped:
        return "unfinished", ["The selftest's time ended during this trial."]
    if not document:
        lines = ended.errors.strip().splitlines() or ["it said nothing"]
        reason = next((line for line in lines if line.startswith("error: ")), lines[-1])
        ending = processes.ending(ended.exit_code)
        return "failed", [f"The command {ending}, with no result: {reason}"]
    if problems := list(dict.fromkeys(trial.expectation(document))):
        return "failed", problems
    if document.get("verdict") == "inconclusive":
        return "unfinished", [document["answer"]]
    return "passed", []


def _logs(trial: Trial, ended: _Ended, home: Home) -> Iterator[tuple[str, str]]:
    yield "envmatrix", _end_of(ended.errors)
    own = [run for run in runs.past_runs(home) if run.command == _command_line(trial)]
    for path in sorted(Path(own[-1].path).glob("*.log")) if own else ():
        number = path.name.partition("-")[0]  # the rest of its name may have the user's in it
        yield f"the workers of stack {number}", _end_of(path.read_text(errors="replace"))


def _end_of(text: str) -> str:
    """The last lines, each only once: every worker of a stack writes to the same log."""
    lines = dict.fromkeys(reversed(text.splitlines()))
    last = reversed(list(lines)[:_LOG_LINES])
    return "\n".join(line[:_LOG_LINE_LENGTH] for line in last)
