"""A run's findings as `reduce` needs them, in `subjects.json` in the run's folder."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from envmatrix.model.lock import Lock
from envmatrix.model.reduction import ObservedChange, ReductionSubject, Setting
from envmatrix.model.secrets import redact_command, shown_value
from envmatrix.store import codec, locks, records

_FILE = "subjects.json"


def save(run: Path, subjects: Iterable[ReductionSubject]) -> None:
    """The secrets among a stack's variables and a command's arguments are masked."""
    records.write(run / _FILE, {"subjects": [_dumped(subject) for subject in subjects]})


def are_kept(run: Path) -> bool:
    """Whether the run looked for findings, even if it had none."""
    return (run / _FILE).exists()


def load(run: Path) -> list[ReductionSubject] | None:
    """None if the run kept none. Raises ValueError if they are damaged."""
    record = records.read(run / _FILE)
    if record is None:
        return None
    try:
        return [_loaded(one) for one in record["subjects"]]
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{_FILE} is incomplete") from error


def _dumped(subject: ReductionSubject) -> dict[str, Any]:
    change = subject.change
    if command := change.workload.command:
        command = replace(command, arguments=tuple(redact_command(command.arguments)))
        change = replace(change, workload=replace(change.workload, command=command))
    return {
        "change": asdict(change),
        "setting": asdict(subject.setting),
        "before": locks.dump(_masked(subject.before)),
        "after": locks.dump(_masked(subject.after)),
    }


def _masked(lock: Lock) -> Lock:
    variables = tuple((name, shown_value(name, value)) for name, value in lock.variables)
    return replace(lock, variables=variables, kept_variables=())


def _loaded(record: dict[str, Any]) -> ReductionSubject:
    return ReductionSubject(
        change=codec.restore(ObservedChange, record["change"]),
        setting=codec.restore(Setting, record["setting"]),
        before=locks.load(record["before"]),
        after=locks.load(record["after"]),
    )
