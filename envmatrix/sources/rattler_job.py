"""One conda job, read from stdin. It has a process of its own, since it needs some 200 MB."""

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
from typing import Any, NoReturn
from urllib.parse import unquote, urlsplit

import rattler
from rattler.package_streaming import download_to_path

# Fixed, so that a lock does not depend on the host that made it.
_HOST = {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"}

# Less processor time than the packets of even the slowest download take up.
_IDLE_SECONDS = 0.002
_TIMEOUTS = 4  # as many as uv sits out, with its retries
_LEAST_PATIENCE = 6  # seconds; rattler sleeps up to 4 between its tries


async def solve(job: dict[str, Any]) -> list[dict[str, Any]]:
    records = await rattler.solve(
        [job["channel"]],
        job["specs"],
        gateway=rattler.Gateway(Path(job["cache"]), client=_client(job)),
        platforms=job["platforms"],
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
            "kind": "conda",
            "filename": f"{record.subdir}/{record.file_name}",
            "sha256": (record.sha256 or b"").hex(),
            "size": record.size or 0,
        }
        for record in records
    ]


async def install(job: dict[str, Any]) -> None:
    channel = rattler.Channel(job["channel"]).base_url
    records = []
    for file in job["files"]:
        subdir, filename = file["filename"].split("/")
        build = filename.removesuffix(".conda").removesuffix(".tar.bz2").rpartition("-")[2]
        package = rattler.PackageRecord(
            file["name"],
            file["version"],
            rattler.BuildString(build),
            0,
            subdir,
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
        client=_client(job),
    )


async def download(job: dict[str, Any]) -> None:
    url = rattler.Channel(job["channel"]).base_url + job["filename"]
    if url.startswith("file:"):
        shutil.copyfile(unquote(urlsplit(url).path), job["path"])
    else:
        await download_to_path(_client(job), url, Path(job["path"]))


def _client(job: dict[str, Any]) -> rattler.Client:
    config = rattler.Config.from_toml(f"tls-no-verify = {json.dumps(not job['verify'])}")
    return rattler.Client.from_config(config)


def _end_if_stalled(job: dict[str, Any]) -> None:
    """rattler waits for ever for a silent server, and its own timeout would cut off a slow one.

    While it waits it uses no processor time, which it does whenever anything arrives.
    """
    patience = max(_TIMEOUTS * int(job["timeout"]), _LEAST_PATIENCE)
    used: deque[float] = deque(maxlen=patience + 1)  # by the other threads, at each second
    while len(used) <= patience or used[-1] - used[0] >= _IDLE_SECONDS:
        time.sleep(1)
        used.append(time.process_time() - time.thread_time())
    channel = rattler.Channel(job["channel"]).base_url
    _fail(f"{channel}\ncause: it timed out, having sent nothing for {patience} s")


def _fail(reason: str) -> NoReturn:
    print(f"error: {reason}", file=sys.stderr, flush=True)
    os._exit(1)


def main() -> None:
    job = json.load(sys.stdin)
    tasks: dict[str, Any] = {"solve": solve, "install": install, "download": download}
    threading.Thread(target=_end_if_stalled, args=[job], daemon=True).start()
    try:
        print(json.dumps(asyncio.run(tasks[job["task"]](job))), flush=True)
    except Exception as error:
        _fail(str(error).replace("Caused by:", "\ncause:"))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down


if __name__ == "__main__":
    main()
