"""Python itself, and the CUDA that PyPI lacks, from conda-forge."""

from __future__ import annotations

import dataclasses
import json
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from envmatrix.host import processes
from envmatrix.locking import faults, settings
from envmatrix.model.lock import LockedFile, Part
from envmatrix.store.home import Home


def solve(home: Home, specs: Sequence[str], what: str) -> tuple[LockedFile, ...]:
    found = _job(home, f"find {what} on conda-forge", specs=specs, cache=str(home.channels))
    return tuple(sorted(LockedFile(**file) for file in found))


def address(file: LockedFile) -> str:
    import rattler

    return f"{rattler.Channel(settings.conda_channel()).base_url}{file.filename}"


def install(
    home: Home,
    part: Part,
    prefix: Path,
    mirror: Path | None,
    copy_of: Path | None = None,
    seen_as: str | None = None,
) -> None:
    """A prefix keeps its packages as they came, hard-linked, for `copy_of` to install again.

    It cannot simply be copied: its own path is written into its files.
    """
    _job(
        home,
        f"install {part.label}",
        files=[dataclasses.asdict(file) for file in part.files],
        prefix=str(prefix),
        cache=str((copy_of or prefix) / ".packages"),
        link=not copy_of,
        seen_as=seen_as,
        **{"channel": mirror.as_uri()} if mirror else {},
    )
    # These records hold the channel's address, with any credentials.
    shutil.rmtree(prefix / "conda-meta")


def _job(home: Home, doing: str, **job: object) -> Any:
    certificate = settings.package_indexes().certificate
    done = processes.run(
        [sys.executable, "-m", "envmatrix.locking.rattler_job"],
        folder=Path(__file__).parent.parent.parent,  # not the user's, whose modules come first
        environ={**os.environ, **({"SSL_CERT_FILE": certificate} if certificate else {})},
        stdin=json.dumps({"channel": settings.conda_channel()} | job),
    )
    if done.returncode:
        output = done.stderr or f"error: the installer {processes.ending(done.returncode)}"
        raise faults.classify(home, doing, output, "channel in your conda")
    return json.loads(done.stdout)
