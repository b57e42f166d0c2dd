"""`conda-meta/history`, where conda notes every change that it makes to an environment."""

from __future__ import annotations

import datetime
import os
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.formats.listings import conda_meta, conda_names, entries
from envmatrix.model.listing import Entry, Listing, Revision
from envmatrix.model.secrets import redact
from envmatrix.stacks import names

NO_PIP = "conda's history does not record what pip installed, so those packages are missing."

_HEADING = re.compile(r"^==> *(\d{4}-\d\d-\d\d)\b.*<==", re.M)


def revisions(text: str) -> list[Revision]:
    """Numbered as `conda list --revisions` numbers them."""
    parts = _HEADING.split(text)[1:]
    sections = zip(parts[::2], parts[1::2], strict=True)
    return [_revision(number, day, body) for number, (day, body) in enumerate(sections)]


def _revision(number: int, day: str, body: str) -> Revision:
    date = None
    with suppress(ValueError):
        date = datetime.date.fromisoformat(day)
    command = re.search(r"^# cmd: *(?:\S*[/\\])?(.*)", body, re.M)
    added = []
    removed = []
    for line in map(str.strip, body.splitlines()):
        entry = None if line.startswith("#") else entries.conda_file(line.lstrip("+-"))
        if entry and line.startswith("-"):
            removed.append(entry)
        elif entry:  # the oldest condas list a first state with no signs
            added.append(entry)
    return Revision(
        number=number,
        date=date,
        command=redact(command[1].strip()) if command else "",
        added=tuple(added),
        removed=tuple(removed),
    )


def states(history: Sequence[Revision]) -> Iterator[Collection[Entry]]:
    """What was installed after each revision. It is one collection, changed as it goes."""
    # Only its build tells the empty `importlib_metadata` from `importlib-metadata`.
    installed: dict[tuple[str, bool], Entry] = {}

    def key(entry: Entry) -> tuple[str, bool]:
        return entry.name, entries.is_python_build(entry.build)

    for revision in history:
        for entry in revision.removed:
            installed.pop(key(entry), None)
        installed |= {key(entry): entry for entry in revision.added}
        yield installed.values()


def find(text: str, label: str) -> Listing | None:
    """What was installed after the last revision."""
    history = revisions(text)
    return _listing(history, label) if history else None


def at_revision(text: str, label: str, number: int) -> Listing:
    history = revisions(text)
    if not history:
        raise BadInput(f"{label} has no revisions", "name a conda environment's folder")
    if number >= len(history):
        place = shlex.quote(label.rpartition("@")[0])
        raise BadInput(
            f"there is no {label}: the last revision is {len(history) - 1}",
            f"list them with `envmatrix import {place} --revisions`",
        )
    return _listing(history[: number + 1], label)


def _listing(history: Sequence[Revision], label: str) -> Listing:
    *_, installed = states(history)
    records = _records_beside(label)
    found = (_with_project(entry, records.get(entry.name)) for entry in installed)
    return Listing("conda-history", tuple(found), notes=(NO_PIP,), date=history[-1].date)


def _records_beside(label: str) -> dict[str, conda_meta.CondaRecord]:
    """What the environment holds today, if the history that the label names is still in it."""
    place = os.path.expanduser(re.sub(r"(?i)@rev\d+$", "", label))  # noqa: PTH111
    try:
        folder = Path(names.history_of(place)).absolute().parent
    except BadInput:
        return {}
    records = conda_meta.records(folder) if folder.name == "conda-meta" else ()
    # Of `importlib_metadata` and `importlib-metadata`, the one with the files is kept.
    return {record.entry.name: record for record in sorted(records, key=lambda r: r.projects)}


def _with_project(entry: Entry, record: conda_meta.CondaRecord | None) -> Entry:
    """The entry, with the project that the installed package of its name declares."""
    if not record:
        return entry
    if record.entry == entry:  # the record has the file's hashes, which the history lacks
        entry = record.entry
    likeliest = (conda_names.project_of(entry), entry.name)
    projects = [name for name in likeliest if name in record.projects] or [*record.projects]
    if len(set(projects)) == 1:
        return replace(entry, project=projects[0])
    # Another version may have had the Python code that has since moved to another package.
    if record.has_python_files is False and record.entry == entry:
        return replace(entry, project="")
    return entry
