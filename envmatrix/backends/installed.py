"""The files of installed packages, as their RECORDs list them."""

from __future__ import annotations

import base64
import csv
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from envmatrix.stacks.names import canonical


class _RecordRow(NamedTuple):
    name: str
    hash: str
    size: str


@dataclass(frozen=True)
class Audit:
    """The result of comparing installed files with their RECORDs."""

    edited: dict[str, list[str]]  # for each package, the files that differ or are gone
    hashed: int  # how many files


def site_packages(venv: Path) -> Path:
    return all_site_packages(venv)[0]


def all_site_packages(prefix: Path) -> list[Path]:
    """conda's Python 3.11 has a link named python3.1, which is no further one."""
    sites = sorted(prefix.glob("lib/python3*/site-packages"))
    return [site for site in sites if not site.parent.is_symlink()]


def audit(sites: Iterable[Path], hashed: Collection[str] | None = None, since: float = 0) -> Audit:
    """Compare files with their RECORDs.

    All are compared by size. Those changed `since` a time are also hashed, in the packages named
    by `hashed`, or in all of them if that is None.
    """
    # Several packages may bring a file of one name, and the last to be installed wins.
    owners: dict[str, list[tuple[str, _RecordRow]]] = defaultdict(list)
    for site in sites:
        for info in site.glob("*.dist-info"):
            if not _is_from_conda(info):
                package = _package(info)
                for row in _rows(info):
                    owners[f"{site}/{row.name}"].append((package, row))
    wrong = []
    to_hash = []
    for path, rows in owners.items():
        try:
            status = os.stat(path)  # noqa: PTH116  (there are tens of thousands)
        except OSError:
            wrong.append(path)
            continue
        if not {"", str(status.st_size)} & {row.size for _, row in rows}:
            wrong.append(path)
        elif (hashed is None or rows[0][0] in hashed) and status.st_ctime >= since:
            to_hash.append(path)
    if to_hash:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(4) as pool:
            matches = pool.map(lambda p: _has_hash(p, [row for _, row in owners[p]]), to_hash)
            wrong += (path for path, is_same in zip(to_hash, matches, strict=True) if not is_same)
    edited = defaultdict(list)
    for path in sorted(wrong):
        for package, row in owners[path]:
            edited[package].append(row.name)
    return Audit(dict(edited), len(to_hash))


def providers(sites: Iterable[Path], modules: Collection[str]) -> set[str]:
    """The packages that bring any of these top-level modules."""
    return {
        _package(info)
        for site in sites
        for info in site.glob("*.dist-info")
        if any(re.split("[/.]", row.name)[0] in modules for row in _rows(info))
    }


def make_overlay(site: Path) -> None:
    """On PYTHONPATH, Python would not read the .pth files of editable projects."""
    if not (hook := site / "sitecustomize.py").exists():
        hook.write_text("import os, site\nsite.addsitedir(os.path.dirname(__file__))\n")


def forget_origins(site: Path, packages: Collection[str]) -> None:
    """Have `pip freeze` give these by their versions, and not by a wheel's place in the cache."""
    for origin in site.glob("*.dist-info/direct_url.json"):
        if _package(origin.parent) in packages:
            record = origin.with_name("RECORD")
            rows = record.read_bytes().splitlines(keepends=True)
            record.write_bytes(b"".join(row for row in rows if b"/direct_url.json," not in row))
            origin.unlink()


def borrow_bytecode(site: Path, built: Path) -> None:
    """Link the bytecode that other environments have written for the very same files.

    Without it, a hybrid that differs by one small package compiles all of TensorFlow again.
    """
    donors = [
        path for path in built.glob(f"*/lib/{site.parent.name}/site-packages") if path != site
    ]
    for info in site.glob("*.dist-info"):
        same = [d for d in donors if _is_same(d / info.name / "METADATA", info / "METADATA")]
        if not same:
            continue
        sources = (row.name for row in _rows(info) if row.name.endswith(".py"))
        for folder in {name.rpartition("/")[0] for name in sources} - {""}:
            cache = f"{folder}/__pycache__"
            donor = next((d for d in same if os.path.isdir(f"{d}/{cache}")), None)  # noqa: PTH112
            if donor:
                (site / cache).mkdir(exist_ok=True)
                for file in (donor / cache).iterdir():
                    with suppress(OSError):  # Python checks it against the source anyway
                        (site / cache / file.name).hardlink_to(file)


def _package(info: Path) -> str:
    return canonical(info.name.partition("-")[0])


def _is_same(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and first.samefile(second)


def _is_from_conda(info: Path) -> bool:
    """conda rewrites files for the place that it installs them in, and not their RECORD."""
    return (info / "INSTALLER").exists() and b"conda" in (info / "INSTALLER").read_bytes()


def _rows(info: Path) -> list[_RecordRow]:
    try:
        lines = (info / "RECORD").read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError:
        return []  # Debian's packages have none
    rows = (_RecordRow(*fields) for fields in csv.reader(lines) if len(fields) == 3)
    return [row for row in rows if row.hash and not row.name.endswith(".pyc")]


def _has_hash(path: str, rows: list[_RecordRow]) -> bool:
    for row in rows:
        algorithm, _, recorded = row.hash.partition("=")
        with suppress(OSError, ValueError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
            checksum = hashlib.new(algorithm)
            while block := file.read(1 << 20):
                checksum.update(block)
            standard = base64.urlsafe_b64encode(checksum.digest()).decode().rstrip("=")
            if recorded.rstrip("=") in (standard, checksum.hexdigest()):
                return True
    return False
