"""What a listing names that its lock does not have."""

from __future__ import annotations

from collections.abc import Iterator

from envmatrix.formats.listings.conda_names import framework_of, is_runtime_library, project_of
from envmatrix.formats.listings.contents import entries_for
from envmatrix.formats.listings.ranges import is_met
from envmatrix.locking.conda.listed import is_kept, shown
from envmatrix.model import versions
from envmatrix.model.listing import Entry, Listing
from envmatrix.model.lock import ManagedLock
from envmatrix.stacks import catalogue

_COMPONENTS = {"python": "python", "cudatoolkit": "cuda", "cuda-version": "cuda", "cudnn": "cudnn"}


def losses(listing: Listing, lock: ManagedLock) -> Iterator[str]:
    """Each entry that was left out or replaced. One that does not apply on Linux is no loss."""
    known = catalogue.listing_names()
    conda = {package.name: package for package in lock.conda_packages}
    have = {file.name: file.version for file in lock.pip_files("gpu")} | lock.versions
    for entry in entries_for(listing, lock.python):
        if known.other_platforms.fullmatch(entry.name):
            continue
        if entry.conda and listing.keeps_conda:
            package = conda.get(entry.conda.name)
            if not (package and is_kept(entry.conda, package)):
                yield shown(entry.conda)
        elif not (known.tools.fullmatch(entry.name) or _has(lock, have, entry)):
            yield str(entry)


def _has(lock: ManagedLock, have: dict[str, str], entry: Entry) -> bool:
    if component := _COMPONENTS.get(entry.name):
        version = getattr(lock.summary, component) or ""
        return versions.matches(entry.version, version) if entry.version else is_met(entry, version)
    if lock.version and framework_of(entry.name) == lock.framework:  # under any of its names
        return is_met(entry, lock.version)
    name = project_of(entry)
    if not name:
        return is_runtime_library(entry) or entry.name in have
    return name in have and is_met(entry, have[name])
