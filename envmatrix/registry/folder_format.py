"""Format 1 of a registry in a folder. Each file is one record as JSON, with a key `format`.

    registry.json                               RootFile
    files/AB/HASH                               a wheel or a conda package
    groups/GROUP/stacks/NAME/versions/N.json    VersionFile
    groups/GROUP/stacks/NAME/files/N.json       MembersFile
    groups/GROUP/stacks/NAME/moves/N.json       Move
    groups/GROUP/stacks/NAME/derived/N.json     DerivedVersion
    groups/GROUP/runs/ID.json                   RunFile
    groups/GROUP/derived/ID.json                DerivedRun
    flags/N.json                                Flag
    withdrawn/N.json                            Event, of the withdrawal of flag N
    audit/TIME.json                             Event

Each group's folder can have permissions of its own.

A derived file adds what the first release did not store to a file that it wrote. Whoever first
reads that file writes the derived one, if they may. It only saves time, and can be removed.

The names of the fields below are the stored keys, as are those in `model/registry.py`. Other
releases read and write the same folder, so a field may be added with a default, and never renamed.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

from envmatrix.errors import Unavailable
from envmatrix.model.recorded_stack import RecordedStack
from envmatrix.model.registry import Event, Flag, Member, Move, Result, Run, Version
from envmatrix.store import codec

FORMAT = 1


@dataclass(frozen=True)
class RootFile:
    """The root file marks a folder as a registry."""

    format: int = FORMAT


@dataclass(frozen=True)
class VersionFile:
    """A version is stored with the text of its pin, and the results in that pin's evidence."""

    version: Version
    pin: str
    results: tuple[Result, ...]


@dataclass(frozen=True)
class MembersFile:
    """Each push that adds files to a version lists them in one of these."""

    number: int  # the version's
    files: tuple[Member, ...]


@dataclass(frozen=True)
class RunFile:
    """A pushed run is stored with the text of its JSON document, and the results in it."""

    run: Run
    document: str
    results: tuple[Result, ...]
    stacks: tuple[RecordedStack, ...] | None = None  # of the results; the first release left none


@dataclass(frozen=True)
class DerivedVersion:
    """These take the place of the same fields of a `VersionFile`."""

    version: Version
    results: tuple[Result, ...]


@dataclass(frozen=True)
class DerivedRun:
    """These take the place of the same fields of a `RunFile`."""

    run: Run
    results: tuple[Result, ...]
    stacks: tuple[RecordedStack, ...]


StoredRecord = (
    RootFile
    | VersionFile
    | MembersFile
    | RunFile
    | DerivedVersion
    | DerivedRun
    | Move
    | Flag
    | Event
)
R = TypeVar("R", bound=StoredRecord)


def encode(record: StoredRecord) -> bytes:
    return json.dumps({"format": FORMAT} | asdict(record)).encode()


def read(kind: type[R], path: Path) -> R | None:
    """The record in a file, or None if there is no such file."""
    try:
        data = json.loads(path.read_bytes())
        if data["format"] != FORMAT:
            raise Unavailable(f"{path} is of format {data['format']}", "upgrade envmatrix")
        return codec.restore(kind, data)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise Unavailable(f"{path} is damaged: {error}", "restore it from a backup") from None
