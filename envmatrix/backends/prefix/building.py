"""Putting a prefix together: conda's packages first, and wheels only where those have no file."""

from __future__ import annotations

import csv
import os
import shutil
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from envmatrix.backends import installed, wheels
from envmatrix.backends.prefix import scripts
from envmatrix.model.lock import Device, ManagedLock
from envmatrix.sources.package_sources import PackageSources
from envmatrix.store import atomic

_WHEELS = ".wheels"
_LOCKED = """[externally-managed]
Error=This environment is locked and shares its files. Add packages with --with or -r.
"""


def add_wheels(
    package_sources: PackageSources,
    lock: ManagedLock,
    device: Device,
    *,
    python: Path,
    prefix: Path,
    condas: Collection[str],
    link_mode: str = "hardlink",
    again: Collection[str] = (),
    is_for_image: bool = False,
) -> None:
    """Install a lock's wheels into a prefix, but for the files that are `condas`.

    They go into a virtualenv first, which has the same layout, and from there into the prefix.
    """
    files = lock.pip_files(device)
    if not (files or lock.sources):
        return
    venv = prefix / _WHEELS
    own = replace(lock, packages=files, gpu=None)
    wheels.install(
        package_sources,
        own,
        "cpu",
        python,
        venv,
        link_mode=link_mode,
        again=again,
        is_relocatable=True,
        hashes_all=is_for_image,
    )
    site = installed.site_packages(venv)
    installed.forget_origins(site, {file.name for file in files})
    start = str(site.relative_to(venv))
    for record in sorted(site.glob("*.dist-info/RECORD")):
        with record.open(encoding="utf-8", newline="") as file:
            rows = {os.path.normpath(f"{start}/{row[0]}"): row for row in csv.reader(file) if row}
        kept = {name: row for name, row in rows.items() if name not in condas}
        if len(kept) < len(rows):  # or `pip uninstall` would take conda's files
            with atomic.replacing(record) as draft, draft.open("w", encoding="utf-8") as file:
                csv.writer(file, lineterminator="\n").writerows(kept.values())
        _move((name for name in kept if not name.startswith("..")), venv, prefix)
    shutil.rmtree(venv)


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    made: set[str] = set()
    for name in names:
        folder = name.rpartition("/")[0]
        if folder not in made:
            (target / folder).mkdir(parents=True, exist_ok=True)
            made.add(folder)
        if (source / name).exists():  # another wheel may have had it too
            (source / name).replace(target / name)


def add_activation(lock: ManagedLock, prefix: Path, *, packages_in: Path, seen_as: str) -> None:
    """Write the scripts that activate the conda packages, which are in a folder by now."""
    scripts.write_activation(prefix, packages_in, seen_as)
    if lock.has_conda_cuda and lock.framework == "tensorflow" and not lock.has_conda_framework:
        scripts.write_for_cuda(prefix, packages_in)


def refuse_pip(prefix: Path) -> None:
    """By PEP 668, pip and uv then leave the prefix as it is."""
    (installed.site_packages(prefix).parent / "EXTERNALLY-MANAGED").write_text(_LOCKED)


def unshare_sources(prefix: Path, names: Iterable[str]) -> None:
    """Give the files that people edit a copy of their own, so that no other prefix changes."""
    for name in names:
        if name.startswith("etc/") or (name.endswith(".py") and "/site-packages/" in name):
            path = prefix / name
            status = path.lstat()
            if status.st_nlink > 1:
                content = path.read_bytes()
                path.unlink()
                path.write_bytes(content)
                path.chmod(status.st_mode)
                os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))  # as bytecode has it
