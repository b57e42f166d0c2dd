"""Checking what is pushed, and taking the results out of it."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomli

from envmatrix.errors import BadInput
from envmatrix.formats import pins
from envmatrix.model import units
from envmatrix.model.measurement import has_control
from envmatrix.model.pin import Pin
from envmatrix.model.record import Record, RecordedStack
from envmatrix.model.registry import Result, fingerprint, title
from envmatrix.model.secrets import is_credential, redact, shown_value
from envmatrix.model.stack import StackSummary
from envmatrix.registry import naming
from envmatrix.store import codec

MOST_PIN_BYTES = 1_000_000
MOST_RUN_BYTES = 10_000_000

_MOST_CELLS = 20_000
_POSITIVE = re.compile(r"seconds|peak_bytes|speedup|(control_)?ratio|(\w+_)?interval")


def read_pin(text: str, folder: Path = Path("/")) -> Pin:
    """The pin's relative paths start from `folder`."""
    if len(text) > MOST_PIN_BYTES:
        raise BadInput(f"the pin is over the limit of {units.size(MOST_PIN_BYTES)}")
    if re.search("[\0\ud800-\udfff]", text):
        raise BadInput("the pin is not plain text")
    return pins.loads(text, "the pin", folder)


def read_pushed_pin(text: str) -> Pin:
    """A pin that is on its way in. One that the registry has already opens, whatever it holds."""
    pin = read_pin(text)
    secret = [name for name, value in pin.lock.variables if is_credential(name, value)]
    if secret or redact(text) != text:
        raise BadInput(
            f"the pin has a credential in {secret[0] if secret else 'an address'}",
            "take it out; the whole lab would read it",
        )
    return pin


def content(text: str) -> str:
    """A hash of what a pin says, however it is laid out."""
    said = json.dumps(tomli.loads(text), sort_keys=True, default=str)
    return hashlib.sha256(said.encode()).hexdigest()


def recorded(stack: StackSummary) -> RecordedStack:
    own = {key: getattr(stack, key) for key in ("framework", "version", "python", "cuda", "cudnn")}
    variables = {name: shown_value(name, value) for name, value in stack.variables}
    return RecordedStack(stack.name, **own, packages=dict(stack.packages), env=variables)


def of_pin(pin: Pin) -> Iterator[Result]:
    """Evidence from before the pin was last changed is of another stack."""
    stack, evidence = recorded(pin.lock.summary), pin.baseline
    if evidence and not evidence.before_update:
        host = evidence.host
        for gain in evidence.results:
            _check_numbers({"interval": [gain.low, gain.high]})
            yield _result(
                stack,
                host.hardware,
                host.driver,
                gain.workload,
                evidence.precision,
                gain.rounds,
                gain.speedup,
                (gain.low, gain.high),
            )


def read_run(document: dict[str, Any]) -> tuple[Record, str]:
    """The run, and its text to keep."""
    try:
        text = redact(json.dumps(document, allow_nan=False, sort_keys=True))
        record = codec.restore(Record, document)
        json.dumps(asdict(record), ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise BadInput(f"this is not the result of a run: {error}") from None
    cells = len({result.stack for result in record.results}) * len(record.workloads)
    if len(text) > MOST_RUN_BYTES or max(cells, len(record.findings)) > _MOST_CELLS:
        limit = f"{units.size(MOST_RUN_BYTES)} or {_MOST_CELLS:,} results"
        raise BadInput(f"the run is over the limit of {limit}")
    if document.get("format") != 1 or not record.host:
        raise BadInput("the run is not of format 1, or does not say which hardware it was on")
    _check_numbers(asdict(record))
    return record, text


def of_run(record: Record, run: str) -> Iterator[Result]:
    assert record.host
    stacks, host = {stack.name: stack for stack in record.stacks}, record.host
    for found in record.results if record.metric == "time" else ():
        # A stack that was never built, or had no host, says nothing of this GPU.
        has_failed = (
            found.failure and not found.amount and found.failure.kind not in ("build", "driver")
        )
        is_telling = has_failed or (found.speedup and found.speedup_interval)
        if (
            is_telling
            and found.stack in stacks
            and found.precision
            and has_control(found.precision)
        ):
            yield _result(
                stacks[found.stack],
                host.hardware,
                found.driver or host.driver,
                found.workload,
                found.precision,
                found.rounds,
                found.speedup,
                found.speedup_interval,
                run,
            )


def _result(
    stack: RecordedStack,
    hardware: str,
    driver: str | None,
    workload: str,
    precision: str,
    rounds: int,
    speedup: float | None,
    interval: tuple[float, ...] | None,
    run: str | None = None,
) -> Result:
    texts = (title(stack), hardware, driver or "", Path(workload).name, precision)
    label, hardware, driver, workload, precision = (naming.text(t, "a result") for t in texts)
    low, high = interval if speedup and interval else (None, None)
    rounds = min(max(rounds, 0), 1000)
    return Result(
        fingerprint(stack),
        label,
        hardware,
        driver or None,
        workload,
        precision,
        rounds,
        speedup,
        low,
        high,
        run,
    )


def _check_numbers(value: Any, key: str = "") -> None:
    """Times and ratios are drawn and averaged as logarithms."""
    if isinstance(value, dict) and key not in ("packages", "env"):
        for name, item in value.items():
            _check_numbers(item, name)
    elif isinstance(value, (list, tuple)):
        if key.endswith("interval") and len(value) != 2:
            raise BadInput(f"{key} needs two ends")
        for item in value:
            _check_numbers(item, key)
    elif isinstance(value, (int, float)):
        is_low = value <= 0 if _POSITIVE.fullmatch(key) else value < 0
        if is_low or not value < 1e100:
            raise BadInput(f"{key} cannot be {value!r:.40}")
