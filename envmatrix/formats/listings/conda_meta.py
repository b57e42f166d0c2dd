"""conda's records in `conda-meta/`, whose lists of files tell which project a package installs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from envmatrix.formats.listings import conda_details, entries
from envmatrix.model.listing import CondaDetails, Entry
from envmatrix.stacks.names import canonical

# Only the top of site-packages counts: packages vendor others, with their metadata.
_IN_SITE_PACKAGES = re.compile(r"(?:lib/(?:python[^/]*/)?)?site-packages/([^/]+)", re.I)
_METADATA = re.compile(r"([^-]+)(?:-(\d[^-]*))?(?:-.*)?\.(?:dist|egg)-info")


@dataclass(frozen=True)
class CondaRecord:
    """A record is the JSON file that conda keeps for one installed package."""

    entry: Entry
    projects: tuple[str, ...]  # those whose dist-info or egg-info it installed
    has_python_files: bool | None  # None if the record does not list its files
    releases: tuple[tuple[str, str], ...] = ()  # those projects, with the versions in their names


def records(folder: Path) -> Iterator[CondaRecord]:
    """The packages in a `conda-meta` folder, by name."""
    for path in sorted(folder.glob("*-*-*.json")):
        if details := conda_details.of_file(path.stem):
            yield _read(details, path)


def _read(details: CondaDetails, path: Path) -> CondaRecord:
    try:
        record = json.loads(path.read_bytes())
        details = conda_details.of_record(details, record)
        files = record["files"]
        matches = [_IN_SITE_PACKAGES.match(file.replace("\\", "/")) for file in files]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return CondaRecord(entries.from_conda(details), projects=(), has_python_files=None)
    installed = {match[1] for match in matches if match}
    releases = releases_among(installed)
    return CondaRecord(
        entries.from_conda(details),
        projects=tuple(sorted(releases)),
        has_python_files=bool(installed),
        releases=tuple(releases.items()),
    )


def releases_among(in_site_packages: Iterable[str]) -> dict[str, str]:
    """The projects whose metadata has one of these names, each with its version if that says."""
    metadata = filter(None, map(_METADATA.fullmatch, sorted(in_site_packages)))
    return {canonical(match[1]): match[2] or "" for match in metadata}
