"""Which files of a synced folder are not the user's.

A package's files are in its record. Those that envmatrix itself wrote, such as Python and the
activation scripts, are in the folder's manifest. Every other file is the user's.
"""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from envmatrix.backends import toolkit
from envmatrix.backends.installed import all_site_packages
from envmatrix.backends.prefix import records as prefix_records
from envmatrix.backends.standalone.marker import CONDA, MARKER, WORK, Marker
from envmatrix.stacks.names import canonical
from envmatrix.store import checksums, records

Manifest = dict[str, str]
"""Paths from the folder. A file that users are known to edit has its SHA-256 hash, else ""."""

_MANIFEST = f"{WORK}/files.json"
_WRITTEN_BY_UV = (
    *(".gitignore", ".lock", "CACHEDIR.TAG", "pyvenv.cfg", "lib64"),
    *("bin/python", "bin/python3", "bin/python3.[0-9]", "bin/python3.[0-9][0-9]"),
    *(f"bin/activate{end}" for end in ("", ".bat", ".csh", ".fish", ".nu", ".ps1", ".xsh")),
    *("bin/activate_this.py", "bin/deactivate.bat", "bin/pydoc.bat"),
    *("lib/*/site-packages/_virtualenv.py", "lib/*/site-packages/_virtualenv.pth"),
)
_HOOK = ("lib/*/site-packages/_envmatrix.py", "lib/*/site-packages/_envmatrix.pth")
# What installers write into a package's metadata folder, whether its record lists it or not.
_METADATA = re.compile(
    r"METADATA|WHEEL|RECORD|INSTALLER|REQUESTED|PKG-INFO|(not-)?zip-safe|(direct_url|uv_\w+)\.json"
    r"|(SOURCES|requires|top_level|entry_points|dependency_links|installed-files)\.txt"
)


@dataclass(frozen=True)
class InstalledPackage:
    """This is a package in a synced folder, as its record describes it."""

    name: str
    files: dict[str, str]  # paths from the folder, with the hashes that the record gives
    is_conda: bool = False


def packages(folder: Path) -> list[InstalledPackage]:
    conda = [InstalledPackage(r.name, r.files, is_conda=True) for r in prefix_records.read(folder)]
    condas = files_of(conda)

    def is_condas(info: Path) -> bool:
        place = str(info.relative_to(folder))
        return not condas.isdisjoint([place, f"{place}/METADATA", f"{place}/PKG-INFO"])

    return conda + [
        InstalledPackage(canonical(info.name.partition("-")[0]), dict(_recorded(folder, info)))
        for pattern in ("*.dist-info", "*-*.egg-info")
        for site in all_site_packages(folder)
        for info in sorted(site.glob(pattern))
        if not is_condas(info)
    ]


def files_of(installed: Iterable[InstalledPackage]) -> set[str]:
    return {name for package in installed for name in package.files}


def cuda_links(folder: Path) -> list[str]:
    return [str(link.relative_to(folder)) for link in toolkit.links(folder / "cuda")]


def files_below(folder: Path, start: Path) -> Iterator[str]:
    """Every file and link at or below `start`, as a path from `folder`."""
    if start.is_symlink() or start.is_file():
        yield str(start.relative_to(folder))
        return
    for parent, subfolders, files in os.walk(start):
        prefix = f"{os.path.relpath(parent, folder)}/".removeprefix("./")
        links = [name for name in subfolders if Path(parent, name).is_symlink()]
        yield from (prefix + name for name in (*files, *links))


def fingerprint(folder: Path, name: str) -> str:
    """What the manifest holds for a file."""
    if name.startswith(f"{CONDA}/") or (folder / name).is_symlink():
        return ""
    return checksums.sha256(folder / name)


def unedited(folder: Path, manifest: Manifest) -> set[str]:
    """The files of a manifest that still are as envmatrix wrote them."""
    return {
        name
        for name, sha256 in manifest.items()
        if not sha256 or ((folder / name).is_file() and fingerprint(folder, name) == sha256)
    }


def write_manifest(folder: Path, manifest: Manifest) -> None:
    records.write(folder / _MANIFEST, {"files": manifest})


def read_manifest(folder: Path, marker: Marker) -> Manifest:
    record = records.read(folder / _MANIFEST)
    return record["files"] if record else _inferred_manifest(folder, marker)


def _inferred_manifest(folder: Path, marker: Marker) -> Manifest:
    """envmatrix 0.1 kept no manifest, but wrote only to known places, and its marker last."""
    patterns = (*_WRITTEN_BY_UV, *_HOOK, f"{CONDA}/python-*", f"{CONDA}/cuda-*")
    places = (path for pattern in patterns for path in folder.glob(pattern))
    names = [name for place in places for name in files_below(folder, place)]
    if marker.is_complete:
        finished = (folder / MARKER).stat().st_mtime
        names = [name for name in names if (folder / name).lstat().st_mtime <= finished]
    return {name: fingerprint(folder, name) for name in names}


def _recorded(folder: Path, info: Path) -> Iterator[tuple[str, str]]:
    """The files of the package whose metadata is at `info`, each with its recorded hash.

    A record may name any path, but nothing outside the folder is ever removed.
    """

    @cache
    def is_behind_link(parent: str) -> bool:
        """People link their own checkout of a package in its place."""
        if "site-packages/" not in parent:
            return False
        return (folder / parent).is_symlink() or is_behind_link(parent.rpartition("/")[0])

    for name in files_below(folder, info):
        if info.is_file() or _METADATA.fullmatch(name.rpartition("/")[2]):
            yield name, ""
    # `setup.py install` lists paths from the egg-info, where a wheel's start from its parent.
    for listing, start in ((info / "RECORD", info.parent), (info / "installed-files.txt", info)):
        if not listing.is_file():
            continue
        prefix = str(start.relative_to(folder))
        lines = listing.read_text(encoding="utf-8", errors="replace").splitlines()
        for row in csv.reader(lines):
            if not row:
                continue
            checksum = row[1] if len(row) > 1 else ""
            name = os.path.normpath(f"{prefix}/{row[0]}")
            is_outside = row[0].startswith("/") or name.startswith("..")
            if not (is_outside or is_behind_link(name.rpartition("/")[0])):
                yield name, checksum
