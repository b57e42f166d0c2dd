"""Which release of its framework a listing means."""

from __future__ import annotations

import datetime
from contextlib import suppress

from envmatrix.errors import BadInput
from envmatrix.formats.listings.contents import Contents, release_of
from envmatrix.formats.listings.notes import Notes
from envmatrix.formats.listings.ranges import admits
from envmatrix.locking import releases
from envmatrix.model import versions
from envmatrix.model.stack import Release
from envmatrix.sources.index import Index
from envmatrix.sources.package_sources import PackageSources
from envmatrix.stacks import builds, catalogue


def choose_release(
    package_sources: PackageSources,
    contents: Contents,
    *,
    date: datetime.date | None,
    notes: Notes,
) -> Release | None:
    """Where the listing gives no exact version, it is the newest that was out by the `date`."""
    framework = contents.summary.framework
    entry = contents.framework
    if not (framework and entry):
        return None
    release = release_of(framework, entry)
    if entry.version and not entry.bounds:
        version = versions.exact(builds.public(entry.version))
        if not release or release.version != version:
            with suppress(BadInput):
                release = releases.look_up(package_sources, framework, version, None)
    elif date:
        were_out = [r for r in catalogue.framework(framework).releases if r.date and r.date <= date]
        release = next((r for r in reversed(were_out) if admits(entry.bounds, r.version)), release)
    if not release or not release.pythons:
        raise BadInput(
            f"{contents.summary.name} has {entry}, which the index lacks for Python 3.7 and later",
            "change that line to a release that exists",
        )
    build = builds.local(entry.version)
    if build and has_build(package_sources.index, builds.of_release(release, build)):
        release = builds.of_release(release, build)
    if (entry.name, entry.version) != (release.distribution, release.version):
        notes.add(f"Its {entry} is taken as {release.distribution} {release.version}.")
    return release


def has_build(index: Index, release: Release) -> bool:
    """Whether the index has this very build, and not only others with a local version."""
    return any(str(file.version) == release.version for file in index.files(release.distribution))
