"""The folder that a reduction is written to."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.formats import notebooks
from envmatrix.measure import user_code
from envmatrix.model.measurement import Workload
from envmatrix.model.progress import Progress
from envmatrix.report.bug_report import SIGNATURE, WORKLOAD_FOLDER
from envmatrix.store.home import Home
from envmatrix.workflows.pins import files

_REPORT = "report.md"
_OURS = ("repro.py", "good.txt", "bad.txt", _REPORT)
_CODE = (".py", ".sh", notebooks.SUFFIX)


def check(folder: Path) -> None:
    """Only the files of an earlier reduction are ever written over."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise BadInput(f"{nearest} is not a folder", "name a folder after -o")
    if not os.access(nearest, os.W_OK):
        raise BadInput(f"cannot write to {nearest}", "name another folder after -o")
    report = folder / _REPORT
    is_ours = report.is_file() and SIGNATURE.encode() in report.read_bytes()
    for path in (folder / name for name in (*_OURS, WORKLOAD_FOLDER)):
        may_go = is_ours and path.is_file() and path.name in _OURS
        if os.path.lexists(path) and not may_go:
            raise BadInput(f"{path} exists, so it is left alone", "name another folder after -o")


def write(folder: Path, contents: Mapping[str, bytes], home: Home, progress: Progress) -> None:
    """An earlier reduction's files may have been edited since, so copies of them are kept."""
    check(folder)
    stale = [name for name in _OURS if name not in contents and (folder / name).exists()]
    kept = [files.replace(home, folder / name, b"") for name in stale]
    for name in stale:
        (folder / name).unlink()
    # The report comes first, since it marks the folder as ours.
    for name in sorted(contents, key=lambda name: name != _REPORT):
        kept.append(files.replace(home, folder / name, contents[name]))
    if any(kept):
        progress.notice(f"The files that were in {folder} are kept in {home.replaced}")


def workload_files(workload: Workload, start: Path) -> dict[str, bytes]:
    """The user's code by its names in the folder, the workload's own file first.

    A notebook is given as its code, without its outputs. No file of data is among them.
    """
    base = Path(workload.path).parent if workload.path else start
    found = {}
    for name, content in user_code.files_of(workload, start).items():
        path = Path(os.path.normpath(start / name))
        if path.suffix.lower() in _CODE or str(path) == workload.path:
            within = next((own for own in (base, start) if path.is_relative_to(own)), path.parent)
            inner = path.relative_to(within)
            if notebooks.is_notebook(name):
                inner = inner.with_suffix(".py")
            found[f"{WORKLOAD_FOLDER}/{inner}"] = (str(path) != workload.path, content)
    return {name: found[name][1] for name in sorted(found, key=lambda name: found[name][0])}
