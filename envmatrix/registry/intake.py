"""Checking what is pushed, and taking the results out of it."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import tomli

from envmatrix.errors import BadInput
from envmatrix.formats import pins, run_records
from envmatrix.formats.comparison import sides
from envmatrix.model import components, units
from envmatrix.model.diagnosis import Diagnosis
from envmatrix.model.lock import DEVICES, Lock
from envmatrix.model.measurement import CONTROL, Case, has_control
from envmatrix.model.pin import Pin
from envmatrix.model.record import RunRecord
from envmatrix.model.recorded_stack import RecordedStack, fingerprint, title
from envmatrix.model.registry import Result
from envmatrix.model.results import Estimate, Timing
from envmatrix.model.secrets import is_credential, redact, shown_value
from envmatrix.registry import naming
from envmatrix.registry.storage import RunContents

MAX_PIN_BYTES = 1_000_000
MAX_RUN_BYTES = 10_000_000

_MAX_CELLS = 20_000
_PROJECT = "/envmatrix-project"  # stands in for the folder of a pin that has none


def read_pin(text: str, folder: Path = Path(_PROJECT)) -> Pin:
    """Read a pin of the registry's. Its relative paths start from `folder`."""
    if len(text) > MAX_PIN_BYTES:
        raise BadInput(f"the pin is over the limit of {units.size(MAX_PIN_BYTES)}")
    if re.search("[\0\ud800-\udfff]", text):
        raise BadInput("the pin is not plain text")
    return pins.loads(text, "the pin", folder)


def with_relative_paths(text: str) -> str:
    """A text about a pin that was read with no folder, with its paths as the pin has them."""
    return text.replace(f"file://{_PROJECT}", ".").replace(_PROJECT, ".")


def read_pushed_pin(text: str) -> Pin:
    """Read a pin that is being pushed. Unlike one that is stored, it may hold no credential."""
    pin = read_pin(text)
    variables = [pair for lock in pin.locks for pair in lock.variables]
    secret = [name for name, value in variables if is_credential(name, value)]
    if secret or redact(text) != text:
        raise BadInput(
            f"the pin has a credential in {secret[0] if secret else 'an address'}",
            "take it out; the whole lab would read it",
        )
    return pin


def content(text: str) -> str:
    """A hash of what a pin says, however it is laid out."""
    normal_form = json.dumps(tomli.loads(text), sort_keys=True, default=str)
    return hashlib.sha256(normal_form.encode()).hexdigest()


def recorded(lock: Lock) -> RecordedStack:
    """A lock's stack, with its secrets masked. A driver is the host's, so it is left out."""
    stack = RecordedStack.of(lock.summary)
    files = [(file.name, file.version) for device in DEVICES for file in lock.all_files(device)]
    releases = [(components.normal(name), v) for name, v in (*files, *lock.provided.items())]
    listed = {*stack.packages.items(), *stack.main_components.items()}
    origins = sides.origins(source for source in lock.sources if source.origin[0])
    return replace(
        stack,
        driver=None,
        env={name: shown_value(name, value) for name, value in lock.variables},
        supporting=dict(release for release in releases if release not in listed),
        origins=origins,
    )


def of_pin(pin: Pin) -> Iterator[Result]:
    """The speed-ups in a pin's evidence, unless the pin has changed since they were measured."""
    evidence = pin.baseline
    if not evidence or evidence.before_update:
        return
    stack = recorded(pin.lock)
    for gain in evidence.results:
        speedup = gain.estimate
        if not (speedup and speedup.interval):
            continue
        for end in speedup.interval:
            if not 0 < end < 1e100:  # they are drawn and averaged as logarithms
                raise BadInput(f"interval cannot be {end!r:.40}")
        yield _result(
            stack,
            Case(gain.workload, evidence.precision),
            hardware=evidence.host.hardware,
            driver=evidence.host.driver,
            rounds=gain.rounds,
            speedup=speedup,
        )


def read_run(document: dict[str, Any]) -> tuple[RunRecord, str]:
    """Check a pushed run. Returns its record, and the text to store, with secrets masked."""
    try:
        text = redact(json.dumps(document, allow_nan=False, sort_keys=True))
        record = run_records.read(document)
        _check_size(record, text)
        json.dumps(asdict(record), ensure_ascii=False).encode()  # a lone surrogate cannot be shown
    except (ValueError, RecursionError) as error:
        raise BadInput(f"this is not the result of a run: {error}") from None
    if document.get("format") != 1 or not record.host:
        raise BadInput("the run is not of format 1, or does not say which hardware it was on")
    return record, text


def _check_size(record: RunRecord, text: str) -> None:
    cells = len(record.table.tried) * len(record.table.workloads)
    findings = len(record.findings)
    if isinstance(record.result, Diagnosis):
        findings = len(record.result.problems)
    if len(text) > MAX_RUN_BYTES or max(cells, findings) > _MAX_CELLS:
        limit = f"{units.size(MAX_RUN_BYTES)} or {_MAX_CELLS:,} results"
        raise BadInput(f"the run is over the limit of {limit}")


def of_run(record: RunRecord, run: str) -> RunContents:
    """The speed-ups of a run that have an interval, its failures, and the stacks of both."""
    assert record.host
    table = record.table
    stacks = {number: RecordedStack.of(stack) for number, stack in table.stacks.items()}
    amounts = {(timing.stack, timing.case): timing.amount for timing in table.timings}
    working = {timing.case for timing in table.timings if timing.amount}
    results: dict[tuple[str, str], Result] = {}
    measured = {}
    # A workload that fails in fp32 as well has failed once, and is named by the other precision.
    for timing in sorted(table.timings, key=lambda timing: timing.case.precision == CONTROL):
        stack = stacks[timing.stack]
        result_with = partial(
            _result,
            stack,
            timing.case,
            hardware=record.host.hardware,
            driver=", ".join(timing.drivers) or record.host.driver,
            rounds=timing.rounds,
            run=run,
        )
        own = []
        has_interval = timing.speedup and timing.speedup.interval
        if has_interval and table.metric == "time" and has_control(timing.case.precision):
            control = amounts.get((timing.stack, Case(timing.case.workload, CONTROL)))
            own.append(_with_times(result_with(speedup=timing.speedup), timing.amount, control))
        # A user's command that fails in every stack is more likely at fault than they are.
        is_fair_trial = has_control(timing.case.precision) or timing.case in working
        if _has_failed(timing) and is_fair_trial:
            own.append(result_with(speedup=None, rounds=0 if own else timing.rounds))
        for result in own if stack.components else ():
            results.setdefault((result.key, result.stack_key), result)
            measured[timing.stack] = stack
    return RunContents(tuple(results.values()), tuple(measured.values()))


def _has_failed(timing: Timing) -> bool:
    """A stack that was never built says nothing of this GPU, and one failure may be the host's."""
    if not timing.failure or timing.failure.untried:
        return False
    return not timing.amount or bool(timing.launches and timing.launches.failed > 1)


def _with_times(result: Result, step: Estimate | None, control: Estimate | None) -> Result:
    return replace(
        result,
        seconds=step.value if step else None,
        seconds_interval=step.interval if step else None,
        control_seconds=control.value if control else None,
    )


def _result(
    stack: RecordedStack,
    case: Case,
    *,
    hardware: str,
    driver: str | None,
    rounds: int,
    speedup: Estimate | None,
    run: str | None = None,
) -> Result:
    def checked(text: str) -> str:
        return naming.text(text, "a result")

    low, high = speedup.interval if speedup and speedup.interval else (None, None)
    return Result(
        fingerprint=fingerprint(stack),
        checksum=naming.word(stack.checksum, "a checksum") if stack.checksum else None,
        title=checked(title(stack)),
        hardware=checked(hardware),
        driver=checked(driver or "") or None,
        workload=checked(Path(case.workload).name),
        precision=checked(case.precision),
        rounds=min(max(rounds, 0), 1000),
        speedup=speedup.value if speedup else None,
        low=low,
        high=high,
        run=run,
    )
