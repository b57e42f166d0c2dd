"""The files of installed packages, as their RECORDs list them."""

from __future__ import annotations

import csv
import os
from contextlib import suppress
from pathlib import Path


def incomplete(site: Path) -> list[str]:
    """The packages that lack a file."""
    return [
        info.name.partition("-")[0]
        for info in site.glob("*.dist-info")
        if not all(os.path.lexists(f"{site}/{name}") for name in _files(info))
    ]


def borrow_bytecode(site: Path, shelf: Path) -> None:
    """Link the bytecode that other environments have written for the very same files.

    Without it, a hybrid that differs by one small package compiles all of TensorFlow again.
    """
    donors = [
        path for path in shelf.glob(f"*/lib/{site.parent.name}/site-packages") if path != site
    ]
    for info in site.glob("*.dist-info"):
        same = [d for d in donors if _is_same(d / info.name / "METADATA", info / "METADATA")]
        sources = (name for name in _files(info) if name.endswith(".py")) if same else ()
        for folder in {name.rpartition("/")[0] for name in sources} - {""}:
            cache = f"{folder}/__pycache__"
            donor = next((d for d in same if os.path.isdir(f"{d}/{cache}")), None)  # noqa: PTH112
            if donor:
                (site / cache).mkdir(exist_ok=True)
                for file in (donor / cache).iterdir():
                    with suppress(OSError):  # Python checks it against the source anyway
                        (site / cache / file.name).hardlink_to(file)


def _is_same(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and first.samefile(second)


def _files(info: Path) -> list[str]:
    with (info / "RECORD").open(encoding="utf-8", newline="") as rows:
        return [row[0] for row in csv.reader(rows) if len(row) > 1 and row[1]]
