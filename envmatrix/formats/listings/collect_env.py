"""The packages at the end of PyTorch's `collect_env`. `reports.py` reads the lines above them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from envmatrix.errors import BadInput
from envmatrix.formats.listings import entries
from envmatrix.formats.listings.conda_names import framework_of, project_of
from envmatrix.formats.listings.notes import Notes
from envmatrix.model import versions
from envmatrix.model.listing import Entry, Listing

_ROW = re.compile(r"\[(pip3?|uv|conda)\\?\][ \t]+([^\[`]+)", re.I)
_HEADING = "versions of relevant libraries"


def find(lines: Sequence[str], label: str) -> tuple[Listing, set[int]] | None:
    """The listing, and the numbers of its lines, counted from 0."""
    reports: list[dict[tuple[bool, str], Entry]] = [{}]
    used = set()
    for number, line in enumerate(lines):
        if _HEADING in line.lower():
            reports.append({})
        for installer, row in _ROW.findall(line):
            if entry := _entry(installer.lower(), " ".join(row.rstrip("\\").split())):
                reports[-1].setdefault((entry.is_conda, entry.name), entry)
                used.add(number)
    found: dict[tuple[bool, str], Entry] = {}
    for report in reports:
        for package, entry in report.items():
            if found.setdefault(package, entry).version != entry.version:
                raise BadInput(
                    f"{label} holds two reports of collect_env that disagree on {entry.name}",
                    "save the one that you mean in a file of its own",
                )
    if not found:
        return None
    # Its filter lets through another framework whose build has "mkl" in its name.
    others = [e for e in found.values() if framework_of(e.name) not in (None, "torch")]
    notes = Notes()
    if others:
        notes.add("Left out, as the report is about PyTorch", *others)
    kept = [entry for entry in found.values() if framework_of(entry.name) in (None, "torch")]
    return Listing("collect-env", _without_echoes(kept), notes=notes.lines()), used


def _entry(installer: str, row: str) -> Entry | None:
    if installer == "conda":
        return entries.conda_row(row.replace("<pip>", "pypi_0"))
    entry = entries.requirement(row) or entries.pip_row(row)
    return entry if entry and entry.version else None


def _without_echoes(found: Sequence[Entry]) -> tuple[Entry, ...]:
    """pip lists what conda installed too, and that must not be installed over it."""

    def release(entry: Entry) -> tuple[str | None, tuple[int, ...]]:
        return framework_of(entry.name) or project_of(entry), versions.numbers(entry.version or "")

    from_conda = {release(entry) for entry in found if entry.is_conda}
    return tuple(entry for entry in found if entry.is_conda or release(entry) not in from_conda)
