"""How an environment differs from a lock."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from envmatrix.backends import installed, standalone, toolkit
from envmatrix.errors import Unavailable
from envmatrix.locking import existing
from envmatrix.model.lock import Device, LockedFile, ManagedLock, Source
from envmatrix.model.pin import Drift
from envmatrix.model.stack import Existing

_PYTHON = "conda-forge::python"


@dataclass(frozen=True)
class Findings:
    drift: tuple[Drift, ...]
    hashed: int = 0
    without_cuda: tuple[str, ...] = ()  # CUDA files that are not there, and need not be


def examine(
    lock: ManagedLock, place: Existing, device: Device | None, since: float = 0
) -> Findings:
    """With no `device`, the host may supply CUDA. Only files changed `since` are hashed."""
    try:
        interpreter = existing.describe(place)
    except Unavailable:
        return Findings((Drift("removed", "python", lock.python),))
    python, prefix, search_path = interpreter.version, interpreter.prefix, interpreter.search_path
    found = existing.packages(search_path)
    files = [f for f in lock.files(device or "gpu") if f.kind != "conda"]
    required = {file.qualified_name for file in lock.files(device or "cpu")}
    required |= {source.name for source in lock.sources}
    locked: list[LockedFile | Source] = [*files, *lock.sources]
    pinned = {package.name: package.version for package in locked}
    moving = {s.name for s in lock.sources if s.editable or not s.version}
    drift = [Drift("changed", "python", lock.python, python)] if python != lock.python else []
    for name in sorted(pinned.keys() | found):
        if name not in pinned:
            drift += [Drift("added", name, None, found[name])] * (name != "pip")
        elif name not in found:
            drift += [Drift("removed", name, pinned[name])] * (name in required)
        elif name not in moving and not _is_same(pinned[name], found[name]):
            drift.append(Drift("changed", name, pinned[name], found[name]))
    audit = installed.audit(map(Path, search_path), since=since)
    edits = (
        Drift("edited", n, pinned.get(n), found.get(n), tuple(f)) for n, f in audit.edited.items()
    )
    # Each name is reported once, by the plainest way in which it differs.
    named = {item.name: item for item in (*edits, *_since_sync(lock, Path(prefix)), *drift)}
    present = required | found.keys()
    absent = {file.name for file in lock.files("gpu") if file.qualified_name not in present}
    return Findings(
        tuple(named[name] for name in sorted(named)), audit.hashed, tuple(sorted(absent))
    )


def _is_same(first: str, second: str) -> bool:
    try:
        return Version(first) == Version(second)
    except InvalidVersion:
        return first == second


def _since_sync(lock: ManagedLock, prefix: Path) -> Iterator[Drift]:
    """What versions do not show, in a folder that `sync` made: the pin may have changed since."""
    if not (marker := standalone.read_marker(prefix)):
        return
    if not marker.is_complete or standalone.is_unfinished(prefix) or marker.folder != str(prefix):
        yield Drift("changed", "python", lock.python, "a sync that was cut short, or moved")
    put = {file.qualified_name: file for file in marker.files}
    for file in lock.all_files(marker.device):
        name = "python" if file.qualified_name == _PYTHON else file.qualified_name
        was = put.get(file.qualified_name)
        if was and was.sha256 != file.sha256:
            other = (
                f"another build of {was.version}" if was.version == file.version else was.version
            )
            yield Drift("changed", name, file.version, other)
        elif not was and file.kind == "conda":
            yield Drift("removed", name, file.version)
    sources = {source.name: source.location for source in marker.sources}
    for source in lock.sources:
        if sources.get(source.name, source.location) != source.location:
            yield Drift("changed", source.name, source.location, sources[source.name])
    before, now = dict(marker.variables), dict(lock.variables)
    for name in before.keys() | now:
        if before.get(name) != now.get(name):
            yield Drift("changed", name, now.get(name), before.get(name))
    if gone := [
        str(link.relative_to(prefix))
        for link in toolkit.links(prefix / "cuda")
        if ".conda" in str(link.readlink()) and not link.exists()
    ]:
        yield Drift("edited", "python", lock.python, None, tuple(sorted(gone)))
