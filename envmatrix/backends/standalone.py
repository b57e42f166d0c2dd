"""A lock as an ordinary virtualenv in the user's folder. It shares nothing with the cache."""

from __future__ import annotations

import dataclasses
import shutil
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from envmatrix.backends import installed, toolkit, wheels
from envmatrix.errors import BadInput, Unavailable
from envmatrix.host import processes
from envmatrix.locking.supply import Supply
from envmatrix.model import units
from envmatrix.model.lock import Cost, Device, Lock, LockedFile, Source
from envmatrix.model.stack import Pairs
from envmatrix.store import codec, records

_MARKER = "envmatrix.json"
_HOOK = Path(__file__).parent.parent / "probe" / "standalone.py"


@dataclass(frozen=True)
class Marker:
    """It says that the folder is ours to change, and what was put into it."""

    folder: str  # a virtualenv does not survive a move
    device: Device
    framework: str | None
    variables: Pairs
    files: tuple[LockedFile, ...]
    sources: tuple[Source, ...]
    is_complete: bool = False


def marker(folder: Path) -> Marker | None:
    try:
        return codec.restore(Marker, records.read(folder / _MARKER))
    except ValueError:  # an environment in the cache has a record of this name too
        return None


def holds(folder: Path, lock: Lock, device: Device) -> bool:
    """Whether it was last synced to these very files."""
    made = marker(folder)
    return bool(
        made and made.is_complete and made.files == (*lock.interpreter, *lock.files(device))
    )


def is_ours(folder: Path) -> bool:
    """Absent, marked, or with no more in it than the draft of a marker."""
    if not folder.is_dir():
        return not folder.exists()
    return bool(marker(folder)) or all(p.name.startswith(f".{_MARKER}.") for p in folder.iterdir())


def remove(folder: Path) -> None:
    """The marker goes last, so that whatever a kill leaves is still ours."""
    for path in sorted(folder.glob("*"), key=lambda path: path.name == _MARKER):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    with suppress(FileNotFoundError):
        folder.rmdir()


def check_is_ours(folder: Path) -> None:
    if not is_ours(folder):
        raise BadInput(
            f"{folder} exists, and `envmatrix sync` did not make it, so it is left alone",
            "name a new or empty folder",
        )


def sync(supply: Supply, lock: Lock, device: Device, folder: Path, again: Collection[str]) -> None:
    """Make the folder hold the lock. If that fails, it is left as it was."""
    files = (*lock.interpreter, *lock.files(device))
    wanted = Marker(str(folder), device, lock.framework, lock.variables, files, lock.sources)
    with supply.shelf.writing(), ExitStack() as claims:
        check_is_ours(folder)
        for part in lock.parts(device):
            claims.enter_context(supply.shelf.claim(part.key))
        sweep(supply, folder)
        found = marker(folder)
        if found and found.is_complete and _base(found) == _base(wanted) and "python" not in again:
            python = folder / ".conda" / lock.parts(device)[0].key
            _install(supply, lock, folder, device, python, again)
            _finish(lock, folder, wanted)
        else:
            _afresh(supply, lock, folder, wanted)


def sweep(supply: Supply, folder: Path) -> None:
    """Remove what a killed sync left beside the folder."""
    if (earlier := _aside(folder)).exists():
        with supply.shelf.writing():
            if is_ours(earlier):
                remove(earlier)


def _aside(folder: Path) -> Path:
    """Where the folder waits while it is made afresh."""
    return folder.with_name(f".{folder.name}.before-sync")


def _base(found: Marker) -> object:
    """What cannot be changed in place."""
    return found.folder, [file.sha256 for file in found.files if file.kind == "conda"]


def _afresh(supply: Supply, lock: Lock, folder: Path, wanted: Marker) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    needed, free = Cost.of(wanted.files).occupy, shutil.disk_usage(folder.parent).free
    if needed > free:
        raise Unavailable(
            f"{folder} needs about {units.size(needed)}, and its disk has {units.size(free)} free",
            "name a folder on a larger disk",
        )
    earlier = _aside(folder)
    if marker(folder):
        check_is_ours(earlier)
        folder.rename(earlier)
    was_there = folder.exists()
    try:
        records.write(folder / _MARKER, dataclasses.asdict(wanted))
        parts, own = lock.parts(wanted.device), folder / ".conda"
        # The cache's Python installs the wheels while the folder gets its own.
        python, *_ = [supply.install(part) for part in parts]
        jobs = [partial(supply.copy, part, own / part.key) for part in parts]
        install = partial(_install, supply, lock, folder, wanted.device, python)
        processes.side_by_side(jobs, most=1, here=install)
        wheels.create(supply, lock, own / parts[0].key / "bin" / "python", folder)
        _finish(lock, folder, wanted)
    except BaseException:
        with suppress(OSError):
            remove(folder)
        if was_there:
            folder.mkdir(exist_ok=True)
        elif marker(earlier):
            earlier.rename(folder)
        raise
    if marker(earlier):
        remove(earlier)


def _install(
    supply: Supply,
    lock: Lock,
    folder: Path,
    device: Device,
    python: Path,
    again: Collection[str] = (),
) -> None:
    supply.progress.status(f"Installing into {folder}")
    bundled = python.glob("lib/python3.*/ensurepip/_bundled/pip-*.whl")
    pip = [] if "pip" in lock.versions else sorted(bundled)[-1:]
    wheels.install(
        supply,
        lock,
        device,
        python / "bin" / "python",
        folder,
        link_mode="copy",
        also=pip,
        again=again,
    )


def _finish(lock: Lock, folder: Path, wanted: Marker) -> None:
    _, *cuda = (folder / ".conda" / part.key for part in lock.parts(wanted.device))
    site = installed.site_packages(folder)
    installed.forget_origins(site, {"pip", *(f.name for f in wanted.files if f.kind == "sdist")})
    shutil.rmtree(folder / "cuda", ignore_errors=True)
    if lock.files(wanted.device) != lock.files("cpu"):
        toolkit.assemble(folder / "cuda", site, cuda)
    (site / "_envmatrix.pth").unlink(missing_ok=True)
    if lock.variables or (folder / "cuda").exists():
        shutil.copyfile(_HOOK, site / "_envmatrix.py")
        (site / "_envmatrix.pth").write_text("import _envmatrix; _envmatrix.activate()\n")
    records.write(folder / _MARKER, dataclasses.asdict(replace(wanted, is_complete=True)))
