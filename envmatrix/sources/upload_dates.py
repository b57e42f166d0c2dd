"""Dates for the files of an index that gives none, from an index that does."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from envmatrix.sources.pages import IndexFile


def with_dates(files: Sequence[IndexFile], known: Sequence[IndexFile]) -> list[IndexFile]:
    """The files, each without a date having that of its release among the `known` ones."""
    dates = release_dates(known)
    return [replace(file, uploaded=file.uploaded or dates.get(_public(file))) for file in files]


def later_than(
    day: datetime.date, files: Sequence[IndexFile], known: Sequence[IndexFile]
) -> set[Version]:
    """The versions of these files that came out after a day.

    A release that has no date anywhere is no older than the one before it. That is used only if
    the indexes have a release in common, as otherwise they may hold two projects of one name.
    """
    dates = release_dates(known)
    is_one_project = any(_public(file) in dates for file in files if not file.uploaded)

    def earliest(version: Version) -> datetime.date | None:
        if version in dates or not is_one_project:
            return dates.get(version)
        before = max((other for other in dates if other < version), default=None)
        return dates[before] if before else None

    releases = {file.version: _public(file) for file in files}
    earliest_days = {version: earliest(public) for version, public in releases.items()}
    return {version for version, first in earliest_days.items() if first and first > day}


def release_dates(files: Sequence[IndexFile]) -> dict[Version, datetime.date]:
    """The day of each release's first file, for those that have one."""
    found: dict[Version, datetime.date] = {}
    for file in files:
        if file.uploaded:
            version = _public(file)
            found[version] = min(file.uploaded, found.get(version, file.uploaded))
    return found


def _public(file: IndexFile) -> Version:
    """A build such as 2.3.1+cpu came out with 2.3.1."""
    return Version(file.version.public) if file.version.local else file.version
