"""The server on loopback, with 10,000 versions and 100,000 results, and a file of 1 GB.

python benchmarks/registry.py [URL of an empty PostgreSQL database]
"""

import hashlib
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import requests
from overhead import ENVMATRIX
from registry_pages import pages

from envmatrix.model.progress import Silent
from envmatrix.model.recorded_stack import fingerprint
from envmatrix.model.registry import Member, Push, Result, Version
from envmatrix.registry import intake
from envmatrix.registry.client import RegistryClient
from envmatrix.server.database import Database
from envmatrix.server.storage import DatabaseStorage
from envmatrix.store import checksums

PIN = (Path(__file__).parent.parent / "tests" / "formats" / "pin-1.lock").read_text()
NAMES = [f"group{n % 20}/stack{n}" for n in range(1000)]


def fill(database: Database) -> None:
    """Each name gets ten versions of a real pin's size, and each version ten results."""
    tables, usual = DatabaseStorage(database), intake.recorded(intake.read_pin(PIN).lock)
    for n, name in enumerate(NAMES * 10):
        stack = replace(usual, name=name, cudnn=f"8.{n % 10}.0", version=f"2.{n % 23}.{n // 23}")
        stack = replace(stack, checksum=f"{n:016x}")
        results = [
            Result(
                fingerprint=fingerprint(stack),
                checksum=stack.checksum,
                title="",
                hardware=f"GPU {gpu}",
                driver="535",
                workload="conv",
                precision="fp16",
                rounds=3,
                speedup=2,
                low=1.9,
                high=2.1,
            )
            for gpu in range(10)
        ]
        draft = Version(name=name, number=0, content=str(n), user="user", time="2026", stack=stack)
        tables.add_version(draft, PIN, results, [])


def latency(ask: Callable[[], object]) -> float:
    """Milliseconds, at the 95th percentile."""
    times = []
    for _ in range(200):
        started = time.perf_counter()
        ask()
        times.append(time.perf_counter() - started)
    return statistics.quantiles(times, n=20)[-1] * 1000


def requests_of(client: RegistryClient, address: str) -> None:
    chance, session = random.Random(0), requests.Session()
    floor = latency(lambda: session.get(f"{address}/health"))
    for label, ask in {
        "a pin": lambda: client.pull(f"{chance.choice(NAMES)}@{chance.randint(1, 10)}"),
        "a page of the list": lambda: client.versions(
            "", latest=True, after=f"{chance.choice(NAMES)}@1"
        ),
        "a page of a search": lambda: client.versions(f"cudnn=8.{chance.randrange(10)}"),
        "a search that finds nothing": lambda: client.versions("cudnn=7.6"),
        "a page of a search for a GPU": lambda: client.versions("gpu"),
        "a word that finds nothing": lambda: client.versions("A100"),
    }.items():
        print(f"{label}: {(found := latency(ask)):.1f} ms, or {found / floor:.1f}x /health")


def large_file(client: RegistryClient, folder: Path, server: int) -> None:
    block, checksum = os.urandom(1_000_000), hashlib.sha256()
    with (path := folder / "large").open("wb") as file:
        for _ in range(1000):
            file.write(block)
            checksum.update(block)
    sha256 = checksum.hexdigest()
    with path.open("rb") as source:
        client.add_file(sha256, source)
    client.push("large/file", Push(PIN, "", (Member(f"tools/{sha256}/large", sha256, 10**9),)))
    with client.file("large/file", sha256) as source:
        assert checksums.copy(source, path) == sha256
    print(f"1 GB up and down: {peak('self')} MB here, and {peak(server)} MB in the server")


def peak(process: object) -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 // 10**6


def main(url: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        database = Database(url, Path(folder))
        database.migrate()
        fill(database)
        command = [ENVMATRIX, "registry", "serve", "--port=0", "--data", folder]
        command += ["--database", url] if url else []
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, text=True, **pipes) as server:
            try:
                address = next(line for line in server.stderr if "Serving" in line).split()[-1]
                token = server.stdout.readline().strip()
                client = RegistryClient(address, token, Silent())
                requests_of(client, address)
                large_file(client, Path(folder), server.pid)
                pages(client, address, token)
            finally:
                server.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
