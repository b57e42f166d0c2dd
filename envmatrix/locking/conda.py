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
from envmatrix.model.lock import LockedFile
from envmatrix.store.home import Home


def solve(home: Home, specs: Sequence[str], what: str) -> tuple[LockedFile, ...]:
    found = _job(home, f"find {what} on conda-forge", specs=specs, cache=str(home.channels))
    return tuple(sorted(LockedFile(**file) for file in found))


def install(home: Home, files: Sequence[LockedFile], prefix: Path, what: str) -> None:
    # The prefix is what environments share, so a package cache would only keep it twice.
    cache = prefix / ".packages"
    locked = [dataclasses.asdict(file) for file in files]
    _job(home, f"install {what}", files=locked, prefix=str(prefix), cache=str(cache))
    shutil.rmtree(cache)
    # These records hold the channel's address, with any credentials.
    shutil.rmtree(prefix / "conda-meta")


def _job(home: Home, doing: str, **job: object) -> Any:
    certificate = settings.package_indexes().certificate
    done = processes.run(
        [sys.executable, "-m", "envmatrix.locking.rattler_job"],
        folder=Path(__file__).parent.parent.parent,  # not the user's, whose modules come first
        environ={**os.environ, **({"SSL_CERT_FILE": certificate} if certificate else {})},
        stdin=json.dumps(job | {"channel": settings.conda_channel()}),
    )
    if done.returncode:
        output = done.stderr or f"error: the installer {processes.ending(done.returncode)}"
        raise faults.classify(home, doing, output, "channel in your conda")
    return json.loads(done.stdout)
