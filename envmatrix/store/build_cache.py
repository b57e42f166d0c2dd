"""The build cache: environments, and the Pythons and CUDA packages that they share.

An entry is a folder. It counts as built only once its record is in it, which is written last, and
only while none of its files has gone: scratch file systems purge files one by one, by age.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TypedDict, cast

from envmatrix.model.progress import Progress
from envmatrix.model.results import Stored
from envmatrix.store import records
from envmatrix.store.cache_locks import CacheLocks
from envmatrix.store.home import Home

_RECORD = "envmatrix.json"
_UNCOUNTED = frozenset({"__pycache__", _RECORD})


class _EntryRecord(TypedDict):
    """This is the stored format of an entry's record."""

    label: str
    needs: list[str]  # the keys of the entries that must outlast this one
    census: dict[str, int]  # how many names each of its folders had when it was built


class BuildCache:
    """The build cache keeps each built thing under a key, for many processes at once."""

    def __init__(self, home: Home, progress: Progress) -> None:
        self.home = home
        self._locks = CacheLocks(home, progress)

    def claim(self, key: str) -> AbstractContextManager[int]:
        """Keep an entry from eviction, built or not. Gives the descriptor that holds the claim."""
        return self._locks.claim(key)

    def if_idle(self, key: str) -> AbstractContextManager[bool]:
        """Whether nobody claims the entry. If so, nobody can until the block ends."""
        return self._locks.if_idle(key)

    def writing(self) -> AbstractContextManager[None]:
        """Hold the writer's lock. Blocks may nest, also from several threads."""
        return self._locks.writing()

    def path(self, key: str) -> Path:
        return self.home.built / key

    def is_recorded(self, key: str) -> bool:
        return (self.path(key) / _RECORD).exists()

    def is_sound(self, key: str) -> bool:
        """Whether an entry was built, and has lost no file since."""
        record = self._record(key)
        if record is None:
            return False
        root = f"{self.path(key)}/"
        try:
            return all(
                _count(os.listdir(root + folder)) >= count  # noqa: PTH208  (thousands of them)
                for folder, count in record["census"].items()
            )
        except OSError:
            return False

    def built_at(self, key: str) -> float:
        """When an entry was finished. The record's own time cannot tell, as each use sets it."""
        return self.path(key).stat().st_mtime

    def touch(self, key: str) -> None:
        """Note that an entry was used just now."""
        with suppress(OSError):  # someone else's cache still works; it only ages
            os.utime(self.path(key) / _RECORD)

    def build(
        self, key: str, label: str, fill: Callable[[Path], None], needs: Sequence[str] = ()
    ) -> None:
        """Have `fill` make the entry in its final place, since an entry cannot be moved."""
        path = self.path(key)
        with self.writing():
            self.remove(key)
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                fill(path)
                record = _EntryRecord(label=label, needs=list(needs), census=_census(path))
                records.write(path / _RECORD, record)
            except BaseException:
                self.remove(key)
                raise

    def remove(self, key: str) -> None:
        """The key is freed at once, even if NFS or another user holds on to some files."""
        (self.path(key) / _RECORD).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            gone = self.path(key).rename(self.path(f"gone-{os.urandom(4).hex()}"))
            shutil.rmtree(gone, ignore_errors=True)

    def contents(self) -> dict[Stored, list[str]]:
        """Every built entry with the keys that it needs, least recently used first."""
        needs = {}
        for path in self.home.built.glob(f"*/{_RECORD}"):
            key = path.parent.name
            with suppress(FileNotFoundError):  # another process evicted it just now
                last_used = path.stat().st_mtime
                if record := self._record(key):
                    entry = Stored(
                        key=key,
                        label=record["label"],
                        kind=key.partition("-")[0],
                        path=str(path.parent),
                        last_used=last_used,
                    )
                    needs[entry] = record["needs"]
        return dict(sorted(needs.items(), key=lambda item: item[0].last_used))

    def _record(self, key: str) -> _EntryRecord | None:
        return cast("_EntryRecord | None", records.read(self.path(key) / _RECORD))


def _census(entry: Path) -> dict[str, int]:
    return {
        f".{folder.removeprefix(str(entry))}": _count(folders + files)
        for folder, folders, files in os.walk(entry)
        if not folder.endswith("__pycache__")
    }


def _count(names: list[str]) -> int:
    return len(names) - len(_UNCOUNTED.intersection(names))
