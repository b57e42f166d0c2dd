"""Python itself, and the CUDA that PyPI lacks, from conda-forge."""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from envmatrix.host import processes
from envmatrix.model.lock import LockedFile, Part
from envmatrix.model.progress import Progress, Silent
from envmatrix.sources import faults, retry
from envmatrix.sources.channel import Channel, conda_forge
from envmatrix.sources.connection import ConnectionSettings
from envmatrix.sources.settings import IndexEntry
from envmatrix.sources.user_settings import package_indexes
from envmatrix.sources.waiting import in_threads
from envmatrix.store import filesystem
from envmatrix.store.home import Home

if TYPE_CHECKING:
    from envmatrix.sources.client import HttpClient
    from envmatrix.sources.rattler_job import (
        ChannelAccess,
        DownloadJob,
        InstallJob,
        Job,
        SolveJob,
    )

_PLATFORMS = ["linux-64", "noarch"]
_NOTIFIED: dict[str, Progress] = {}  # to whom each notice was last given


def solve(
    home: Home, specs: Sequence[str], what: str, progress: Progress | None = None
) -> tuple[LockedFile, ...]:
    job: SolveJob = {
        "task": "solve",
        "specs": list(specs),
        "platforms": _PLATFORMS,
        "cache": str(home.channels),
    }
    reads = [f"{platform}/repodata.json" for platform in _PLATFORMS]
    found = _Rattler(home, progress).run(f"find {what} on conda-forge", job, reads)
    return tuple(sorted(LockedFile(kind="conda", **package) for package in found))


def download(home: Home, file: LockedFile, path: Path, progress: Progress) -> None:
    """Save a package's archive. rattler does it, since it may know a login that we do not."""
    job: DownloadJob = {"task": "download", "filename": file.filename, "path": str(path)}
    _Rattler(home, progress).run(f"download {file.filename}", job, reads=[file.filename])


def install(
    home: Home,
    part: Part,
    prefix: Path,
    mirror: Path | None,
    *,
    copy_of: Path | None = None,
    seen_as: str | None = None,
    progress: Progress | None = None,
) -> None:
    """Install packages into a prefix, which is to be used there or at the path `seen_as`.

    A prefix cannot simply be copied, since its own path is written into its files. So each keeps
    its packages as they came, hard-linked, and `copy_of` names one to install from again.
    """
    job: InstallJob = {
        "task": "install",
        "packages": [
            {
                "name": file.name,
                "version": file.version,
                "filename": file.filename,
                "sha256": file.sha256,
                "size": file.size,
            }
            for file in part.files
        ],
        "prefix": str(prefix),
        "cache": str((copy_of or prefix) / ".packages"),
        "link": not copy_of and filesystem.has_hard_links(home.cache),
        "seen_as": seen_as,
    }
    reads = [] if copy_of else [file.filename for file in part.files]
    _Rattler(home, progress, mirror).run(f"install {part.label}", job, reads)
    # These records hold the channel's address, with any credentials.
    shutil.rmtree(prefix / "conda-meta")


class _Rattler:
    """This runs rattler on conda-forge as the user's settings lead to it, or on a local mirror."""

    def __init__(self, home: Home, progress: Progress | None, mirror: Path | None = None) -> None:
        self._home = home
        self._progress = progress or Silent()
        if mirror:
            self._channel = Channel(mirror.as_uri(), ConnectionSettings())
        else:
            self._channel = conda_forge(package_indexes())

    def run(self, doing: str, job: Job, reads: Sequence[str]) -> Any:
        """Have rattler do a job, for which it `reads` these files of the channel."""
        self._give_notice()
        with self._scratch() as folder:
            access = self._access(reads, Path(folder))
            done = retry.while_busy(
                lambda: processes.run(
                    [sys.executable, "-m", "envmatrix.sources.rattler_job"],
                    # Not the user's folder, whose modules come first.
                    folder=Path(__file__).parents[2],
                    environ=self._channel.connection.environ(Path(folder)),
                    stdin=json.dumps([job, access]),
                ),
                doing=doing,
                progress=self._progress,
                wait_until_served=lambda url: self._client.wait_until_served(url),
            )
        if done.returncode:
            raise faults.classify(
                done.stderr or f"error: the installer {processes.ending(done.returncode)}",
                home=self._home,
                doing=doing,
                settings="the channel in your conda settings",
                target=Path(job["prefix"]) if job["task"] == "install" else None,
            )
        return json.loads(done.stdout)

    def _give_notice(self) -> None:
        notice = self._channel.notice
        if notice and _NOTIFIED.get(notice) is not self._progress:
            _NOTIFIED[notice] = self._progress
            self._progress.notice(notice)

    def _access(self, reads: Sequence[str], scratch: Path) -> ChannelAccess:
        connection = self._channel.connection
        location = self._channel.location
        if self._needs_copy:
            location = self._copy(reads, scratch / "channel")
        # The public channel's address takes a slow import, so it is asked for only if it counts.
        is_insecure = connection.insecure_hosts and connection.is_insecure(self._channel.url)
        return {"location": location, "verify": not is_insecure, "timeout": connection.timeout}

    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        """A copy of the channel's files can be too large for /tmp, and goes in the cache."""
        if not self._needs_copy:
            return tempfile.TemporaryDirectory()
        self._home.channels.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=self._home.channels)

    @property
    def _needs_copy(self) -> bool:
        """rattler cannot show a client certificate, so we then fetch the files for it."""
        has_certificate = self._channel.connection.client_certificate is not None
        return has_certificate and self._channel.url.startswith("https:")

    @cached_property
    def _client(self) -> HttpClient:
        from envmatrix.sources.client import HttpClient

        return HttpClient(self._channel.connection, [IndexEntry(self._channel.url)], self._progress)

    def _copy(self, names: Sequence[str], folder: Path) -> str:
        """Make a local channel with these files, and give its address."""
        client = self._client

        def fetch(name: str) -> None:
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            url = f"{self._channel.url}/{name}"
            client.download(url, path, may_compress=name.endswith(".json"))

        in_threads(fetch, names)
        return folder.as_uri()
