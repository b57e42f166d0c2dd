"""Completing what an earlier release stored, from the pin or the run's document beside it.

Whatever this release cannot read stays as it is, and is matched by its fingerprint.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace

from envmatrix.errors import BadInput
from envmatrix.formats import run_records
from envmatrix.model.registry import Result, Run, Version
from envmatrix.registry import intake
from envmatrix.registry.storage import RunContents


def of_version(stored: Version, pin_text: str) -> tuple[Version, tuple[Result, ...] | None]:
    """The version with its whole stack, and the results in its pin, if that can be read."""
    try:
        pin = intake.read_pin(pin_text)
        results = tuple(intake.of_pin(pin))
    except BadInput:
        return stored, None
    whole = intake.recorded(pin.lock)
    # The stored fields stay, and with them the fingerprint that earlier runs have.
    stack = replace(
        stored.stack, checksum=whole.checksum, supporting=whole.supporting, origins=whole.origins
    )
    return replace(stored, stack=stack), results


def of_run(stored: Run, document: str, results: Sequence[Result]) -> tuple[Run, RunContents]:
    """The run, with all that its document tells. None of its stored `results` is lost."""
    try:
        record = run_records.read(json.loads(document))
        contents = intake.of_run(record, stored.id)
    except (BadInput, ValueError):
        return stored, RunContents(tuple(results), ())
    keys = {result.key for result in contents.results}
    others = (result for result in results if result.key not in keys)
    run = replace(stored, is_upgrade=record.pin_changes is not None)
    return run, replace(contents, results=(*contents.results, *others))
