"""One conda job. It has a process of its own, since it needs some 200 MB.

It reads a `Job` and a `ChannelAccess` from stdin as a JSON pair, and prints the answer as JSON.
"""

from __future__ import annotations

import asyncio
import json
import os
import shutil
import sys
import threading
import time
from collections import deque
from pathlib import Path
from typing import Literal, NoReturn, TypedDict
from urllib.parse import unquote, urlsplit

import rattler
from rattler.package_streaming import download_to_path

# Fixed, so that a lock does not depend on the host that made it.
_HOST = {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"}

# Less processor time than the packets of even the slowest download take up.
_IDLE_SECONDS = 0.002
_TIMEOUTS = 4  # as many as uv sits out, with its retries
_LEAST_PATIENCE = 6  # seconds; rattler sleeps up to 4 between its tries


class ChannelAccess(TypedDict):
    location: str  # an address, or a public channel's name
    verify: bool  # whether its certificate is checked
    timeout: float


class CondaPackage(TypedDict):
    name: str
    version: str
    filename: str  # with its platform's folder
    sha256: str
    size: int


class SolveJob(TypedDict):
    task: Literal["solve"]
    specs: list[str]
    platforms: list[str]
    cache: str


class InstallJob(TypedDict):
    task: Literal["install"]
    packages: list[CondaPackage]
    prefix: str
    cache: str
    link: bool  # whether files may be hard-linked from the cache
    seen_as: str | None  # the path to write into the files, if that is not the prefix


class DownloadJob(TypedDict):
    task: Literal["download"]
    filename: str
    path: str


Job = SolveJob | InstallJob | DownloadJob


async def solve(job: SolveJob, access: ChannelAccess) -> list[CondaPackage]:
    records = await rattler.solve(
        [access["location"]],
        job["specs"],
        gateway=rattler.Gateway(Path(job["cache"]), client=_client(access)),
        platforms=[rattler.Subdir(name) for name in job["platforms"]],
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in _HOST.items()
        ],
    )
    return [
        {
            "name": record.name.normalized,
            "version": str(record.version),
            "filename": f"{record.subdir}/{record.file_name}",
            "sha256": (record.sha256 or b"").hex(),
            "size": record.size or 0,
        }
        for record in records
    ]


async def install(job: InstallJob, access: ChannelAccess) -> None:
    channel = rattler.Channel(access["location"]).base_url
    records = []
    for file in job["packages"]:
        subdir, filename = file["filename"].split("/")
        build = filename.removesuffix(".conda").removesuffix(".tar.bz2").rpartition("-")[2]
        package = rattler.PackageRecord(
            name=file["name"],
            version=file["version"],
            build=rattler.BuildString(build),
            build_number=0,
            subdir=subdir,
            sha256=bytes.fromhex(file["sha256"]),
        )
        records.append(
            rattler.RepoDataRecord(package, filename, channel + file["filename"], channel)
        )
    await rattler.install(
        records,
        job["prefix"],
        cache_dir=Path(job["cache"]),
        show_progress=False,
        alternative_target_prefix=job["seen_as"],
        config=rattler.Config.from_toml(f"allow-hard-links = {json.dumps(job['link'])}"),
        client=_client(access),
    )


async def download(job: DownloadJob, access: ChannelAccess) -> None:
    url = rattler.Channel(access["location"]).base_url + job["filename"]
    if url.startswith("file:"):
        shutil.copyfile(unquote(urlsplit(url).path), job["path"])
    else:
        await download_to_path(_client(access), url, Path(job["path"]))


def _client(access: ChannelAccess) -> rattler.Client:
    config = rattler.Config.from_toml(f"tls-no-verify = {json.dumps(not access['verify'])}")
    return rattler.Client.from_config(config)


def _end_if_stalled(access: ChannelAccess) -> None:
    """rattler waits for ever for a silent server, and its own timeout would cut off a slow one.

    While it waits it uses no processor time, which it does whenever anything arrives.
    """
    patience = max(_TIMEOUTS * int(access["timeout"]), _LEAST_PATIENCE)
    used: deque[float] = deque(maxlen=patience + 1)  # by the other threads, at each second
    while len(used) <= patience or used[-1] - used[0] >= _IDLE_SECONDS:
        time.sleep(1)
        used.append(time.process_time() - time.thread_time())
    channel = rattler.Channel(access["location"]).base_url
    _fail(f"{channel}\ncause: it timed out, having sent nothing for {patience} s")


def _fail(reason: str) -> NoReturn:
    print(f"error: {reason}", file=sys.stderr, flush=True)
    os._exit(1)


async def _do(job: Job, access: ChannelAccess) -> list[CondaPackage] | None:
    if job["task"] == "solve":
        return await solve(job, access)
    if job["task"] == "install":
        await install(job, access)
    else:
        await download(job, access)
    return None


def main() -> None:
    job, access = json.load(sys.stdin)
    threading.Thread(target=_end_if_stalled, args=[access], daemon=True).start()
    try:
        print(json.dumps(asyncio.run(_do(job, access))), flush=True)
    except Exception as error:
        _fail(str(error).replace("Caused by:", "\ncause:"))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down


if __name__ == "__main__":
    main()
