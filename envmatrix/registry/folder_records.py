"""Reading and adding the records of a registry's folder."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from envmatrix.errors import Unavailable
from envmatrix.registry import backfill, folder_format
from envmatrix.registry.exclusive_files import creating
from envmatrix.registry.folder_format import (
    DerivedRun,
    DerivedVersion,
    R,
    RunFile,
    StoredRecord,
    VersionFile,
)


class FolderRecords:
    """This reads each file once, and completes the records that an earlier release wrote."""

    def __init__(self) -> None:
        self._cache: dict[Path, StoredRecord] = {}  # a file never changes

    def numbered(self, kind: type[R], folder: Path) -> list[R]:
        return [self.require(kind, folder / f"{number}.json") for number in numbers(folder)]

    def append(self, kind: type[R], folder: Path, decide: Callable[[list[R]], R]) -> R:
        """Add the record that `decide` makes of the earlier ones, under the next number.

        It counts up and does not list the folder, since NFS may serve a listing from a stale cache.
        """
        earlier: list[R] = []
        while True:
            path = folder / f"{len(earlier) + 1}.json"
            if not path.exists():
                record = decide(earlier)
                if create(path, record):
                    return record
            earlier.append(self.require(kind, path))

    def require(self, kind: type[R], path: Path) -> R:
        found = self.read(kind, path)
        if found is None:
            raise Unavailable(f"{path} has gone from the registry", "try again, or restore it")
        return found

    def read(self, kind: type[R], path: Path) -> R | None:
        if path in self._cache:
            return cast(R, self._cache[path])
        found = folder_format.read(kind, path)
        if found is not None:
            found = cast(R, _completed(found, path))
            self._cache[path] = found
        return found


def create(path: Path, record: StoredRecord) -> bool:
    """Write a record, unless another writer came first. Returns whether it did."""
    try:
        with creating(path) as file:
            file.write(folder_format.encode(record))
    except FileExistsError:
        return False
    return True


def visible_names(folder: Path) -> list[str]:
    """What a folder holds, without drafts and other hidden files. A missing folder is empty."""
    try:
        return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
    except FileNotFoundError:
        return []


def numbers(folder: Path) -> list[int]:
    stems = (name.removesuffix(".json") for name in visible_names(folder))
    return sorted(int(stem) for stem in stems if stem.isdecimal())


def _completed(record: StoredRecord, path: Path) -> StoredRecord:
    derived = path.parent.parent / "derived" / path.name
    if isinstance(record, VersionFile) and not record.version.stack.checksum:
        return _completed_version(record, derived)
    if isinstance(record, RunFile) and record.stacks is None:
        return _completed_run(record, derived)
    return record


def _completed_version(file: VersionFile, path: Path) -> VersionFile:
    derived = _read_derived(DerivedVersion, path)
    if not derived or derived.version.content != file.version.content:
        version, results = backfill.of_version(file.version, file.pin)
        if results is None:
            return file
        derived = DerivedVersion(version, results)
        _write_derived(path, derived)
    return replace(file, version=derived.version, results=derived.results)


def _completed_run(file: RunFile, path: Path) -> RunFile:
    derived = _read_derived(DerivedRun, path)
    if not derived:
        run, contents = backfill.of_run(file.run, file.document, file.results)
        derived = DerivedRun(run, contents.results, contents.stacks)
        _write_derived(path, derived)
    return replace(file, run=derived.run, results=derived.results, stacks=derived.stacks)


def _read_derived(kind: type[R], path: Path) -> R | None:
    with suppress(Unavailable, OSError):  # it can be derived again
        return folder_format.read(kind, path)
    return None


def _write_derived(path: Path, record: StoredRecord) -> None:
    with suppress(Unavailable, OSError):  # a reader may not be allowed to
        create(path, record)
