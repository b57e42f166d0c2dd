"""Measuring the cache, and making room in it."""

from __future__ import annotations

import os
import shutil
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from envmatrix.errors import Unavailable
from envmatrix.model import units
from envmatrix.model.progress import Progress
from envmatrix.model.results import Collection, Stored
from envmatrix.store import filesystem
from envmatrix.store.build_cache import BuildCache
from envmatrix.store.space import no_space

HEADROOM = 200_000_000
"""Left free on the disk, for logs and for everyone else."""


def usage(*folders: Path) -> int:
    """Bytes on disk, with a hard-linked file counted once."""
    return sum(_sizes(*map(str, folders)).values())


def _sizes(*folders: str) -> dict[int, int]:
    """Bytes by inode. Most files have several links, and only the first costs a `stat`."""
    sizes: dict[int, int] = {}
    waiting = list(folders)
    while waiting:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                if entry.inode() not in sizes:
                    sizes[entry.inode()] = entry.stat(follow_symlinks=False).st_blocks * 512
    return sizes


class _Ledger:
    """The files of each entry. A file's bytes come free when its last owner goes."""

    def __init__(self, entries: Iterable[Stored]) -> None:
        self._files = {stored.key: _sizes(stored.path) for stored in entries}
        self._owners = Counter(inode for sizes in self._files.values() for inode in sizes)

    def sized(self, stored: Stored) -> Stored:
        sizes = self._files.get(stored.key, {})
        own = sum(size for inode, size in sizes.items() if self._owners[inode] == 1)
        return replace(stored, size=sum(sizes.values()), own_size=own)

    def strike(self, stored: Stored) -> Stored:
        """Take an entry out. It comes back with the sizes that it had."""
        sized = self.sized(stored)
        self._owners.subtract(self._files.pop(stored.key, {}).keys())
        return sized


class Disk:
    def __init__(self, build_cache: BuildCache, limit: int | None, progress: Progress) -> None:
        self.limit = limit
        self._build_cache = build_cache
        self._home = build_cache.home
        self._progress = progress
        self._walked: dict[int, int] | None = None
        self._seen: set[Path] = set()

    @cached_property
    def has_hard_links(self) -> bool:
        """Whether environments can share their files. If not, each is a full copy."""
        if filesystem.has_hard_links(self._home.cache):
            return True
        self._progress.notice(
            f"{self._home.cache} has no hard links across folders, so each environment is a "
            "full copy. To save room, set ENVMATRIX_HOME to a folder on another file system"
        )
        return False

    def entries(self) -> list[Stored]:
        """Every entry with its size, least recently used first."""
        entries = self._build_cache.contents()
        return list(map(_Ledger(entries).sized, entries))

    def capacity(self) -> int:
        """The most that the cache could hold."""
        if self.limit is not None and self.limit <= self.free():
            return self.limit
        room = self.free() + usage(self._home.cache)
        return min(room, self.limit) if self.limit is not None else room

    def free(self) -> int:
        self._home.cache.mkdir(parents=True, exist_ok=True)
        return shutil.disk_usage(self._home.cache).free - HEADROOM

    def make_room(self, needed: int, purpose: str) -> None:
        """Evict what was least recently used until `needed` more bytes fit."""
        with self._build_cache.writing():
            if self.fits(needed):
                return
            # Nothing is evicted for a build that could not fit in an empty cache either.
            if needed <= self.capacity() and self._clear(needed):
                return
            detail = f"{purpose} needs about {units.size(needed)} more"
            if needed > self.free():
                free = units.size(max(self.free(), 0))
                raise no_space(self._home, self._home.cache, f"{detail}, and {free} is free")
            raise Unavailable(
                f"{detail}, which does not fit in --max-disk {units.size(self.limit or 0)} "
                "beside what is in use",
                "raise --max-disk",
            )

    def collect(self, older_than: float, dry_run: bool) -> Collection:
        """Remove what is unused for that many seconds, and then more until within the limit."""
        with self._build_cache.writing():
            self._progress.status("Measuring the cache")
            size = before = usage(self._home.cache)
            if not dry_run:
                self.sweep()
                size = usage(self._home.cache)
            ledger = _Ledger(self._build_cache.contents())
            removed: list[Stored] = []
            in_use = []
            for stored in self._evictions(as_if_gone=removed):
                is_over = self.limit is not None and size > self.limit
                if not is_over and time.time() - stored.last_used < older_than:
                    continue
                if self._evict(stored, dry_run):
                    removed.append(ledger.strike(stored))
                    size -= removed[-1].own_size
                else:
                    in_use.append(ledger.sized(stored))
            if removed and not dry_run:
                self.sweep()
            if not dry_run:
                if not self._build_cache.contents():
                    self._remove_downloads()
                size = usage(self._home.cache)
            return Collection(tuple(removed), tuple(in_use), before - size, size, dry_run)

    def sweep(self) -> None:
        """Remove what crashes left behind, and unpacked wheels that no environment links to."""
        with self._build_cache.writing():
            built = {stored.key for stored in self._build_cache.contents()}
            for path in self._home.built.glob("*"):
                if path.name not in built:
                    self._build_cache.remove(path.name)
            # uv can only drop all of a package's versions at once, which would cost the
            # environments that stay their shared files.
            unlinked = [
                archive
                for archive in self._home.uv.glob("archive-v*/*")
                if not any(file.stat().st_nlink > 1 for file in archive.glob("*.dist-info/*"))
            ]
            leftovers = (*self._home.uv.glob(".tmp*"), self._home.scratch, self._home.archives)
            for path in (*unlinked, *leftovers):
                shutil.rmtree(path, ignore_errors=True)
            self._forget_missing_archives()

    def _forget_missing_archives(self) -> None:
        """uv trusts its pointer to an archive, a link with a record beside it, without looking."""
        for bucket in (*self._home.uv.glob("wheels-v*"), *self._home.uv.glob("sdists-v*")):
            for folder, _, names in os.walk(bucket):
                for path in (Path(folder, name) for name in names):
                    is_record = path.suffix in (".http", ".rev") and path.stem != "revision"
                    if not (path.with_suffix("") if is_record else path).exists():
                        path.unlink()

    def fits(self, needed: int) -> bool:
        return needed <= self.free() and self._lacking(needed) <= 0

    def _clear(self, needed: int) -> bool:
        """Many entries share nearly all their files, so the cache is measured again only once
        enough should have gone."""
        self.sweep()
        if (lacking := self._lacking(needed)) <= 0:
            return True
        ledger = _Ledger(self._build_cache.contents())
        for stored in self._evictions():
            if self._evict(stored):
                self._progress.notice(f"Evicted {stored.label} to make room")
                lacking -= ledger.strike(stored).own_size
            if lacking <= 0:
                self.sweep()
                if (lacking := self._lacking(needed)) <= 0:
                    return True
        self.sweep()
        return self.fits(needed)

    def _lacking(self, needed: int) -> int:
        """The bytes that must go before `needed` more fit, on the disk and in the limit."""
        if self.limit is None:
            return needed - self.free()
        # Walking a large cache takes seconds, so while there is clearly room only what is new
        # is added to the last walk. Entries that have gone since only make that too high.
        built = set(self._home.built.glob("*"))
        if self._walked is not None and not self.has_hard_links:
            self._walked = None  # what uv has unpacked since then is in no entry
        if self._walked is not None:
            self._walked |= _sizes(*map(str, built - self._seen))
            self._seen |= built
        if self._walked is None or sum(self._walked.values()) + needed > self.limit * 0.9:
            self._walked, self._seen = _sizes(str(self._home.cache)), built
        return needed - min(self.free(), self.limit - sum(self._walked.values()))

    def _evictions(self, as_if_gone: list[Stored] | None = None) -> Iterator[Stored]:
        """Entries that nothing left on the shelf needs, least recently used first."""
        offered: set[str] = set()
        while True:
            gone = {stored.key for stored in as_if_gone or ()}
            left = {
                s: needs for s, needs in self._build_cache.contents().items() if s.key not in gone
            }
            needed = {key for needs in left.values() for key in needs}
            stored = next((s for s in left if s.key not in needed | offered), None)
            if stored is None:
                return
            offered.add(stored.key)
            yield stored

    def _evict(self, stored: Stored, dry_run: bool = False) -> bool:
        with self._build_cache.if_idle(stored.key) as idle:
            if idle and not dry_run:
                self._progress.status(f"Removing {stored.label}")
                self._build_cache.remove(stored.key)
            return idle

    def _remove_downloads(self) -> None:
        home = self._home
        for path in (home.uv, home.channels, home.wheels, home.cuda_cache):
            shutil.rmtree(path, ignore_errors=True)
