"""One conda job, read from stdin. It has a process of its own, since it needs some 200 MB."""

from __future__ import annotations

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

import rattler

# Fixed, so that a lock does not depend on the host that made it.
_HOST = {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"}


async def solve(job: dict[str, Any]) -> list[dict[str, Any]]:
    records = await rattler.solve(
        [job["channel"]],
        job["specs"],
        gateway=rattler.Gateway(Path(job["cache"]), client=rattler.Client.default_client()),
        platforms=["linux-64", "noarch"],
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
        client=rattler.Client.default_client(),
    )


def main() -> None:
    job = json.load(sys.stdin)
    try:
        print(json.dumps(asyncio.run(install(job) if "prefix" in job else solve(job))), flush=True)
    except Exception as error:
        causes = str(error).replace("Caused by:", "\ncause:")
        print(f"error: {causes}", file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down


if __name__ == "__main__":
    main()
