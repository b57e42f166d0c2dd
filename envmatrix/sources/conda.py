"""Python itself, and the CUDA that PyPI lacks, from conda-forge."""

from __future__ import annotations

import dataclasses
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
from envmatrix.sources import condarc, faults, settings
from envmatrix.sources.connection import ConnectionSettings
from envmatrix.sources.waiting import in_threads, patiently
from envmatrix.store import filesystem
from envmatrix.store.home import Home

if TYPE_CHECKING:
    from envmatrix.sources.client import HttpClient

_PLATFORMS = ("linux-64", "noarch")
_SAID: dict[str, Progress] = {}  # to whom each notice was last given


def solve(
    home: Home, specs: Sequence[str], what: str, progress: Progress | None = None
) -> tuple[LockedFile, ...]:
    found = _Forge(home, progress).run(
        f"find {what} on conda-forge",
        {"task": "solve", "specs": specs, "platforms": _PLATFORMS, "cache": str(home.channels)},
        reads=[f"{platform}/repodata.json" for platform in _PLATFORMS],
    )
    return tuple(sorted(LockedFile(**file) for file in found))


def download(home: Home, file: LockedFile, path: Path, progress: Progress) -> None:
    """Save a package's archive. rattler does it, since it may know a login that we do not."""
    _Forge(home, progress).run(
        f"download {file.filename}",
        {"task": "download", "filename": file.filename, "path": str(path)},
        reads=[file.filename],
    )


def install(
    home: Home,
    part: Part,
    prefix: Path,
    mirror: Path | None,
    copy_of: Path | None = None,
    seen_as: str | None = None,
    *,
    progress: Progress | None = None,
) -> None:
    """A prefix keeps its packages as they came, hard-linked, for `copy_of` to install again.

    It cannot simply be copied: its own path is written into its files.
    """
    job = {
        "task": "install",
        "files": [dataclasses.asdict(file) for file in part.files],
        "prefix": str(prefix),
        "cache": str((copy_of or prefix) / ".packages"),
        "link": not copy_of and filesystem.has_hard_links(home.cache),
        "seen_as": seen_as,
    }
    reads = [] if copy_of else [file.filename for file in part.files]
    _Forge(home, progress, mirror).run(f"install {part.label}", job, reads)
    # These records hold the channel's address, with any credentials.
    shutil.rmtree(prefix / "conda-meta")


class _Forge:
    """conda-forge, as the user's settings lead to it, or a folder in its place."""

    def __init__(self, home: Home, progress: Progress | None, mirror: Path | None = None) -> None:
        self._home = home
        self._progress = progress or Silent()
        if mirror:
            self._channel = condarc.Channel(mirror.as_uri(), ConnectionSettings())
        else:
            self._channel = condarc.conda_forge(settings.package_indexes())

    def run(self, doing: str, job: dict[str, Any], reads: Sequence[str]) -> Any:
        """Have rattler do a job, for which it `reads` these files of the channel."""
        channel, connection = self._channel, self._channel.connection
        if channel.notice and _SAID.get(channel.notice) is not self._progress:
            _SAID[channel.notice] = self._progress
            self._progress.notice(channel.notice)
        with self._scratch() as folder:
            location = channel.location
            if self._needs_copy:
                location = self._copy(reads, Path(folder, "channel"))
            job = job | {
                "channel": location,
                "verify": not (connection.insecure_hosts and connection.is_insecure(channel.url)),
                "timeout": connection.timeout,
            }
            done = patiently(
                lambda: processes.run(
                    [sys.executable, "-m", "envmatrix.sources.rattler_job"],
                    # Not the user's folder, whose modules come first.
                    folder=Path(__file__).parent.parent.parent,
                    environ=connection.environ(Path(folder)),
                    stdin=json.dumps(job),
                ),
                doing,
                self._progress,
                lambda: self._client,
            )
        if done.returncode:
            output = done.stderr or f"error: the installer {processes.ending(done.returncode)}"
            target = Path(job["prefix"]) if "prefix" in job else None
            raise faults.classify(self._home, doing, output, "channel in your conda", target=target)
        return json.loads(done.stdout)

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

        entries = [settings.IndexEntry(self._channel.url)]
        return HttpClient(self._channel.connection, entries, self._progress)

    def _copy(self, names: Sequence[str], folder: Path) -> str:
        """Make a local channel with these files, and give its address."""
        client = self._client

        def fetch(name: str) -> None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            client.download(f"{self._channel.url}/{name}", folder / name, name.endswith(".json"))

        in_threads(fetch, names)
        return folder.as_uri()
