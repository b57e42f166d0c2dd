"""Staging a lock that has conda packages, as a conda prefix."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from envmatrix.backends.prefix import building, scripts
from envmatrix.backends.prefix import records as prefix_records
from envmatrix.backends.standalone.marker import CONDA, Marker
from envmatrix.backends.standalone.missing import Reusable, missing
from envmatrix.backends.standalone.switch import STAGE
from envmatrix.model.lock import ManagedLock
from envmatrix.sources.package_sources import PackageSources

HISTORY = "conda-meta/history"  # conda takes no folder without one for an environment


def install(
    package_sources: PackageSources,
    lock: ManagedLock,
    *,
    wanted: Marker,
    kept: Reusable,
    again: Collection[str],
) -> None:
    folder = Path(wanted.folder)
    stage = folder / STAGE
    lacking = missing(lock, wanted=wanted, kept=kept)
    stage.mkdir()
    packages_in = folder if kept.has_conda else stage
    if not kept.has_conda:
        package_sources.conda.install(lock.conda_packages, stage, seen_as=str(folder))
    package_sources.progress.status(f"Installing into {folder}")
    condas = prefix_records.files_of(prefix_records.read(packages_in))
    if not kept.has_conda:
        building.unshare_sources(stage, condas)
    for part in lacking.parts:
        seen_as = str(folder / CONDA / part.key)
        package_sources.copy(part, stage / CONDA / part.key, seen_as=seen_as)
    building.add_wheels(
        package_sources,
        lacking.wheels,
        "cpu",
        python=packages_in / "bin" / "python",
        prefix=stage,
        condas=condas,
        link_mode="copy",
        again=again,
    )
    building.add_activation(lock, stage, packages_in=packages_in, seen_as=str(folder))
    if "bin/activate" not in condas:  # conda's own, in its base environment
        scripts.write_for_users(stage, str(folder), dict(lock.variables))
    (stage / "CACHEDIR.TAG").unlink(missing_ok=True)  # backups would pass over the user's files
    (stage / "conda-meta").mkdir(exist_ok=True)
    (stage / HISTORY).touch()
