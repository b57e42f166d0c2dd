"""The jobs that read, download, unpack and install the files of packages."""

from __future__ import annotations

import asyncio
import json
import re
import tempfile
from pathlib import Path

import rattler
from rattler.package_streaming import PackageArchive, download_and_extract, extract

from envmatrix.sources.rattler_job.channels import ChannelClient, for_each
from envmatrix.sources.rattler_job.messages import (
    DownloadJob,
    InstallJob,
    LinkJob,
    ListJob,
    UnpackJob,
)

_IN_SITE_PACKAGES = re.compile(r"(?:lib/python[^/]+/)?site-packages/([^/]+)")


async def list_modules(job: ListJob, channels: ChannelClient) -> list[list[str]]:
    """Only the list of files is downloaded, if the server can send a part of an archive."""

    async def one(filename: str) -> list[str]:
        try:
            paths = await _paths_in_part(filename, channels)
        except OSError:  # that reader refuses the zip64 fields which some archives have to spare
            paths = await _paths_in_whole(filename, channels)
        return sorted({found[1] for found in map(_IN_SITE_PACKAGES.match, paths) if found})

    return await for_each(one, job["filenames"])


async def _paths_in_part(filename: str, channels: ChannelClient) -> list[str]:
    if path := channels.local_path(filename):
        archive = await PackageArchive.from_path(path)
    else:
        archive = await PackageArchive.from_url(channels.client, channels.url(filename))
    if listed := await archive.read_file("info/paths.json"):
        return [entry["_path"] for entry in json.loads(listed)["paths"]]
    return (await archive.read_file("info/files") or b"").decode().splitlines()


async def _paths_in_whole(filename: str, channels: ChannelClient) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        await _unpack(filename, Path(folder), channels)
        return [str(path.relative_to(folder)) for path in Path(folder).rglob("*")]


async def download(job: DownloadJob, channels: ChannelClient) -> None:
    await for_each(lambda name: channels.download(name, Path(job["paths"][name])), job["paths"])


async def unpack(job: UnpackJob, channels: ChannelClient) -> list[list[str]]:
    folders = job["folders"]
    return await for_each(lambda name: _unpack(name, Path(folders[name]), channels), folders)


async def _unpack(filename: str, folder: Path, channels: ChannelClient) -> list[str]:
    """The archive's hashes are returned."""
    if path := channels.local_path(filename):
        hashes = await asyncio.to_thread(extract, path, folder)
    else:
        hashes = await download_and_extract(channels.client, channels.url(filename), folder)
    return [checksum.hex() for checksum in hashes]


async def link(job: LinkJob, channels: ChannelClient) -> dict[str, str]:
    """rattler takes a folder of its cache as it is, when the record has no hash to hold it to."""
    packages = Path(job["packages"])
    records = []
    for folder in sorted(packages.iterdir()):
        package = rattler.PackageRecord.from_index_json(folder / "info" / "index.json")
        file_name = f"{folder.name}.conda"
        url = (packages / file_name).as_uri()
        records.append(rattler.RepoDataRecord(package, file_name, url, packages.as_uri()))
    await _install(records, job, packages, channels)
    return channels.addresses()


async def install(job: InstallJob, channels: ChannelClient) -> None:
    records = [channels.record_of(build) for build in job["packages"]]
    await _install(records, job, Path(job["cache"]), channels)


async def _install(
    records: list[rattler.RepoDataRecord],
    job: InstallJob | LinkJob,
    cache: Path,
    channels: ChannelClient,
) -> None:
    await rattler.install(
        records,
        job["prefix"],
        cache_dir=cache,
        show_progress=False,
        alternative_target_prefix=job["seen_as"],
        config=rattler.Config.from_toml(f"allow-hard-links = {json.dumps(job['link'])}"),
        client=channels.client,
    )
