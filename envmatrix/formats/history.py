"""`conda-meta/history`, where conda notes every change that it makes to an environment."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from envmatrix.errors import BadInput
from envmatrix.formats import entries
from envmatrix.model.listing import Entry, Listing, Revision
from envmatrix.model.secrets import redact

NO_PIP = "conda's history does not record what pip installed, so those packages are missing."

_HEADING = re.compile(r"^==> *(\d{4}-\d\d-\d\d)\b.*<==", re.M)


def revisions(text: str) -> list[Revision]:
    """Numbered as `conda list --revisions` numbers them."""
    parts = _HEADING.split(text)[1:]
    found = []
    for number, (day, body) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
        date = None
        with suppress(ValueError):
            date = datetime.date.fromisoformat(day)
        command = re.search(r"^# cmd: *(?:\S*[/\\])?(.*)", body, re.M)
        changes: dict[bool, list[Entry]] = {True: [], False: []}
        for line in map(str.strip, body.splitlines()):
            # The oldest condas list a first state with no signs.
            if not line.startswith("#") and (entry := entries.conda_file(line.lstrip("+-"))):
                changes[not line.startswith("-")].append(entry)
        said = redact(command[1].strip()) if command else ""
        found.append(Revision(number, date, said, tuple(changes[True]), tuple(changes[False])))
    return found


def states(history: Sequence[Revision]) -> Iterator[dict[str, Entry]]:
    """What was installed after each revision. It is one dictionary, changed as it goes."""
    installed: dict[str, Entry] = {}
    for revision in history:
        for entry in revision.removed:
            installed.pop(entry.name, None)
        installed |= {entry.name: entry for entry in revision.added}
        yield installed


def find(text: str, label: str, number: int | None) -> Listing | None:
    """The state after a revision, or after the last."""
    if not (history := revisions(text)):
        return None
    number = len(history) - 1 if number is None else number
    if number >= len(history):
        raise BadInput(
            f"there is no {label}: the last revision is {len(history) - 1}",
            f"list them with `envmatrix import {label.rpartition('@')[0]} --revisions`",
        )
    *_, installed = states(history[: number + 1])
    return Listing("conda-history", tuple(installed.values()), (NO_PIP,), date=history[number].date)
