"""Telling whether an environment is still its pin."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from envmatrix.backends import drift, standalone
from envmatrix.errors import BadInput
from envmatrix.model.lock import Device, ImageLock, Lock
from envmatrix.model.pin import Verification
from envmatrix.model.progress import Progress
from envmatrix.model.stack import Existing, Saved
from envmatrix.report import suggestions
from envmatrix.stacks.names import parse_stack
from envmatrix.store.build_cache import BuildCache
from envmatrix.workflows.pins import files, folders
from envmatrix.workflows.setup.stacks import pin_named
from envmatrix.workflows.setup.toolchain import open_cache

_DEVICES: tuple[Device, ...] = ("gpu", "cpu")


@dataclass(frozen=True)
class _Subject:
    """The subject is the environment that is verified."""

    environment: Existing
    device: Device | None = None  # that it was built for; None if envmatrix did not build it
    folder: Path | None = None  # if `sync --into` made it


def verify(pin: str | None, environment: str | None, progress: Progress) -> Verification:
    """With no environment, it is the one that `sync` would repair, or else the active one."""
    build_cache = open_cache(progress)
    saved = pin_named(pin, progress)
    lock = files.read_pin(saved).lock
    if isinstance(lock, ImageLock):
        raise BadInput(f"{lock.name} pins an image by its digest, so it cannot drift")
    subject = _named(environment) if environment else _unnamed(build_cache, saved, lock)
    progress.status(f"Hashing the files of {subject.environment.label}")
    found = drift.examine(lock, subject.environment, subject.device)
    notes = []
    if found.without_cuda and not subject.device:
        notes.append(
            f"Not looked for, since the host may supply CUDA: {', '.join(found.without_cuda)}."
        )
    return Verification(
        stack=lock.summary,
        environment=subject.environment.label,
        drift=found.drift,
        files=found.hashed,
        is_ours=subject.device is not None,
        folder=str(subject.folder) if subject.folder else None,
        notes=tuple(notes),
    )


def _unnamed(build_cache: BuildCache, saved: Saved, lock: Lock) -> _Subject:
    if folder := folders.last_synced(build_cache.home, saved):
        return _in_folder(folders.environment_at(folder), folder)
    for device in _DEVICES:
        if build_cache.is_recorded(lock.key(device)):
            return _Subject(folders.environment_at(build_cache.path(lock.key(device))), device)
    if not os.environ.keys() & {"VIRTUAL_ENV", "CONDA_PREFIX"}:
        sync = suggestions.on_pin("sync", saved.label)
        raise BadInput(
            f"{lock.name} is not built on this machine, and no environment is active",
            f"name one with --env DIR, or build it with `{sync}`",
        )
    return _existing("current")


def _named(name: str) -> _Subject:
    """A synced folder is taken even if its Python is gone, since that is drift."""
    folder = Path(name).expanduser().resolve()
    if standalone.read_marker(folder):
        return _in_folder(folders.environment_at(folder), folder)
    return _existing(name)


def _existing(name: str) -> _Subject:
    environment = parse_stack(name).existing
    if not isinstance(environment, Existing):
        raise BadInput(f"--env: {name} is not an environment", "name its folder, or current")
    return _in_folder(environment, Path(environment.python).parent.parent.resolve())


def _in_folder(environment: Existing, folder: Path) -> _Subject:
    marker = standalone.read_marker(folder)
    return _Subject(environment, marker.device, folder) if marker else _Subject(environment)
