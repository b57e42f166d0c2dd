"""A job's channels, and their builds as rattler and as the messages have them."""

from __future__ import annotations

import asyncio
import json
import re
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit

import rattler
from rattler.package_streaming import download_to_path

from envmatrix.sources.rattler_job.messages import BuildRecord, ChannelAccess

T = TypeVar("T")
U = TypeVar("U")

_AT_ONCE = 8
_CREDENTIALS = re.compile(r"(?<=://)[^/]+@|(?<=/)t/[^/]+/(?=.)")


class ChannelClient:
    """The client reaches the channels of a job. Most jobs have one, which is the `first`."""

    def __init__(self, access: ChannelAccess) -> None:
        config = rattler.Config.from_toml(f"tls-no-verify = {json.dumps(not access['verify'])}")
        self.client = rattler.Client.from_config(config)
        self.urls = {
            name: rattler.Channel(location).base_url
            for name, location in access["locations"].items()
        }
        self.first = next(iter(self.urls))

    def url(self, filename: str) -> str:
        return self.urls[self.first] + filename

    def local_path(self, filename: str) -> Path | None:
        parts = urlsplit(self.urls[self.first])
        return Path(unquote(parts.path), filename) if parts.scheme == "file" else None

    def addresses(self) -> dict[str, str]:
        """Each channel's address, without credentials."""
        return {name: _CREDENTIALS.sub("", url) for name, url in self.urls.items()}

    def gateway(self, cache: str) -> rattler.Gateway:
        return rattler.Gateway(Path(cache), client=self.client)

    async def download(self, filename: str, path: Path, channel: str | None = None) -> None:
        url = self.urls[channel or self.first] + filename
        if url.startswith("file:"):
            shutil.copyfile(unquote(urlsplit(url).path), path)
        else:
            await download_to_path(self.client, url, path)

    async def inspect(self, filename: str, channel: str) -> rattler.RepoDataRecord:
        """The record of a file, from the file itself."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, Path(filename).name)
            await self.download(filename, path, channel)
            return await rattler.RepoDataRecord.from_package_archive(path)

    def channel_of(self, record: rattler.RepoDataRecord) -> str:
        url = _CREDENTIALS.sub("", record.url)
        places = self.addresses()
        holding = [name for name, place in places.items() if url.startswith(place)]
        return max(holding, key=lambda name: len(places[name]), default=self.first)

    async def build_of(self, record: rattler.RepoDataRecord, channel: str) -> BuildRecord:
        """An old channel lists no SHA-256 hash, so the file is then downloaded for it."""
        filename = f"{record.subdir}/{record.file_name}"
        hashed = record if record.sha256 else await self.inspect(filename, channel)
        return {
            "name": record.name.normalized,
            "version": str(record.version),
            "filename": filename,
            "sha256": (hashed.sha256 or b"").hex(),
            "size": hashed.size or 0,
            "channel": channel,
            "depends": record.depends,
            "constrains": record.constrains,
        }

    def record_of(self, build: BuildRecord) -> rattler.RepoDataRecord:
        subdir, file_name = build["filename"].split("/")
        stem = file_name.removesuffix(".conda").removesuffix(".tar.bz2")
        package = rattler.PackageRecord(
            name=build["name"],
            version=build["version"],
            build=rattler.BuildString(stem.rpartition("-")[2]),
            build_number=0,
            subdir=subdir,
            depends=build["depends"],
            constrains=build["constrains"],
            sha256=bytes.fromhex(build["sha256"]),
        )
        channel = self.urls.get(build["channel"], self.urls[self.first])
        return rattler.RepoDataRecord(package, file_name, channel + build["filename"], channel)


async def for_each(do: Callable[[T], Awaitable[U]], items: Iterable[T]) -> list[U]:
    """Do something for each item, for a few at a time."""
    slots = asyncio.Semaphore(_AT_ONCE)

    async def in_slot(item: T) -> U:
        async with slots:
            return await do(item)

    return await asyncio.gather(*map(in_slot, items))
