"""Checking what is pushed, and taking the results out of it."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import tomli

from envmatrix.errors import BadInput
from envmatrix.formats import pins, run_records
from envmatrix.model import units
from envmatrix.model.diagnosis import Diagnosis
from envmatrix.model.measurement import Case, has_control
from envmatrix.model.pin import Pin
from envmatrix.model.record import RunRecord
from envmatrix.model.registry import RecordedStack, Result, fingerprint, title
from envmatrix.model.results import Estimate
from envmatrix.model.secrets import is_credential, redact, shown_value
from envmatrix.model.stack import StackSummary
from envmatrix.registry import naming

MAX_PIN_BYTES = 1_000_000
MAX_RUN_BYTES = 10_000_000

_MAX_CELLS = 20_000


def read_pin(text: str, folder: Path = Path("/")) -> Pin:
    """Read a pin of the registry's. Its relative paths start from `folder`."""
    if len(text) > MAX_PIN_BYTES:
        raise BadInput(f"the pin is over the limit of {units.size(MAX_PIN_BYTES)}")
    if re.search("[\0\ud800-\udfff]", text):
        raise BadInput("the pin is not plain text")
    return pins.loads(text, "the pin", folder)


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


def recorded(stack: StackSummary) -> RecordedStack:
    """A pin's stack, with its secrets masked. A driver is the host's, so it is left out."""
    variables = {name: shown_value(name, value) for name, value in stack.variables}
    return replace(RecordedStack.of(stack), driver=None, env=variables)


def of_pin(pin: Pin) -> Iterator[Result]:
    """The speed-ups in a pin's evidence, unless the pin has changed since they were measured."""
    evidence = pin.baseline
    if not evidence or evidence.before_update:
        return
    for gain in evidence.results:
        speedup = gain.estimate
        if not (speedup and speedup.interval):
            continue
        for end in speedup.interval:
            if not 0 < end < 1e100:  # they are drawn and averaged as logarithms
                raise BadInput(f"interval cannot be {end!r:.40}")
        yield _result(
            recorded(pin.lock.summary),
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


def of_run(record: RunRecord, run: str) -> Iterator[Result]:
    """The speed-ups of a run that have an interval, and its failures."""
    assert record.host
    if record.table.metric != "time":
        return
    stacks = {number: RecordedStack.of(stack) for number, stack in record.table.stacks.items()}
    for timing in record.table.timings:
        stack = stacks[timing.stack]
        # A stack that was never built, or had no host, says nothing of this GPU.
        has_failed = timing.failure and not timing.amount and not timing.failure.untried
        has_interval = timing.speedup and timing.speedup.interval
        if (has_failed or has_interval) and has_control(timing.case.precision) and stack.components:
            yield _result(
                stack,
                timing.case,
                hardware=record.host.hardware,
                driver=", ".join(timing.drivers) or record.host.driver,
                rounds=timing.rounds,
                speedup=timing.speedup,
                run=run,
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
