"""conda's records in `conda-meta/`, whose lists of files tell which project a package installs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from envmatrix.formats.listings import entries
from envmatrix.model.listing import Entry
from envmatrix.stacks.names import canonical

# Only the top of site-packages counts: packages vendor others, with their metadata.
_IN_SITE_PACKAGES = re.compile(r"(?:lib/(?:python[^/]*/)?)?site-packages/([^/]+)", re.I)
_METADATA = re.compile(r"([^-]+)(?:-.*)?\.(?:dist|egg)-info")


@dataclass(frozen=True)
class CondaRecord:
    """A record is the JSON file that conda keeps for one installed package."""

    entry: Entry
    projects: tuple[str, ...]  # those whose dist-info or egg-info it installed
    has_python_files: bool | None  # None if the record does not list its files


def records(folder: Path) -> Iterator[CondaRecord]:
    """The packages in a `conda-meta` folder, by name."""
    for path in sorted(folder.glob("*-*-*.json")):
        if entry := entries.conda_file(path.stem):
            yield _read(entry, path)


def _read(entry: Entry, path: Path) -> CondaRecord:
    try:
        files = json.loads(path.read_bytes())["files"]
        matches = [_IN_SITE_PACKAGES.match(file.replace("\\", "/")) for file in files]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return CondaRecord(entry, projects=(), has_python_files=None)
    installed = {match[1] for match in matches if match}
    metadata = filter(None, map(_METADATA.fullmatch, installed))
    projects = sorted({canonical(match[1]) for match in metadata})
    return CondaRecord(entry, tuple(projects), has_python_files=bool(installed))
