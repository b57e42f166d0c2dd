"""Bringing a folder to a lock, and putting right what a killed sync has left."""

from __future__ import annotations

import shutil
from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path

from envmatrix.backends.standalone import ownership, staging, switch
from envmatrix.backends.standalone.marker import MARKER, WORK, Marker, check_is_ours, read_marker
from envmatrix.model.lock import Device, ManagedLock
from envmatrix.sources.package_sources import PackageSources
from envmatrix.store import user_files

_LOCK = f"{WORK}/lock"


def sync(
    package_sources: PackageSources,
    lock: ManagedLock,
    device: Device,
    folder: Path,
    again: Collection[str],
) -> list[str]:
    """Make the folder hold the lock, with the packages in `again` installed anew. Gives notes.

    If anything cannot be had, the folder is left as it was.
    """
    wanted = Marker.of(lock, device, folder)
    was_there = folder.exists()
    with package_sources.build_cache.writing(), ExitStack() as held:
        check_is_ours(folder)
        held.enter_context(
            user_files.locked(folder / _LOCK, package_sources.progress, about=folder)
        )
        for part in lock.parts(device):
            held.enter_context(package_sources.build_cache.claim(part.key))
        notes = switch.finish(folder)  # of a sync that was killed while we waited for it
        try:
            found = read_marker(folder) or _claim(folder, wanted)
            plan = staging.stage(package_sources, lock, found=found, wanted=wanted, again=again)
            switch.begin(folder, plan)
            return notes + switch.finish(folder)
        except BaseException:
            # Before the plan is written this drops the stage, and after it completes the switch.
            with suppress(OSError):
                for note in switch.finish(folder):
                    package_sources.progress.notice(note)
                _release_if_unused(folder, was_there=was_there)
            raise


def recover(package_sources: PackageSources, folder: Path) -> list[str]:
    """After a sync was killed, leave one whole environment. It needs no network. Gives notes."""
    notes = []
    earlier = folder.with_name(f".{folder.name}.before-sync")
    if read_marker(earlier):
        with package_sources.build_cache.writing():
            notes += _keep_one(folder, earlier)
    if switch.is_unfinished(folder) or (folder / switch.STAGE).exists():
        with (
            package_sources.build_cache.writing(),
            user_files.locked(folder / _LOCK, package_sources.progress, about=folder),
        ):
            notes += switch.finish(folder)
    return notes


def _claim(folder: Path, wanted: Marker) -> Marker:
    """Mark a new or empty folder as ours, before anything is put into it."""
    ownership.write_manifest(folder, {})
    wanted.write(folder)
    return wanted


def _release_if_unused(folder: Path, *, was_there: bool) -> None:
    """Undo `_claim`, unless the folder has got more in it since."""
    if any(path.name not in (WORK, MARKER) for path in folder.iterdir()):
        return
    (folder / MARKER).unlink(missing_ok=True)
    shutil.rmtree(folder / WORK)
    if not was_there:
        folder.rmdir()


def _keep_one(folder: Path, earlier: Path) -> list[str]:
    """envmatrix 0.1 moved the old environment to `earlier` while it built a new one in place.

    The newer of the two that is whole stays, with the user's files from both.
    """
    if not read_marker(earlier):  # another sync has seen to it
        return []
    found = read_marker(folder)
    if found and found.is_complete:
        return _dissolve(earlier, into=folder)
    notes = _dissolve(folder, into=earlier) if folder.exists() else []
    earlier.rename(folder)
    return notes


def _dissolve(folder: Path, into: Path) -> list[str]:
    """Remove an environment, and move the user's files out of it. Its marker goes last."""
    if marker := read_marker(folder):
        files = ownership.unedited(folder, ownership.read_manifest(folder, marker))
        files |= ownership.files_of(ownership.packages(folder))
        switch.remove(folder, files.union(ownership.cuda_links(folder)))
    shutil.rmtree(folder / WORK, ignore_errors=True)
    notes = list(switch.merge(folder, into))
    (folder / MARKER).unlink(missing_ok=True)
    folder.rmdir()
    return notes
