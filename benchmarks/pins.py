"""`import`, `sync`, `verify` and bundles, on a pin of TensorFlow 2.14."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from overhead import ENVMATRIX, own_peak, seconds
from uv import find_uv_bin

from envmatrix.store.home import Home

CPU = ["--device", "cpu"]


def median(command: list[str], times: int) -> float:
    return statistics.median(seconds(command) for _ in range(times))


def listing() -> None:
    Path("long.txt").write_text("".join(f"package-{n}==1.{n}.0\n" for n in range(5000)))
    mine = median([ENVMATRIX, "import", "long.txt"], 9)
    bare = median([sys.executable, "-c", ""], 9)
    print(f"import, 5,000 lines: {mine:.2f} s, or {mine / bare:.0f}x the start of bare Python")


def sync(link_mode: str, *into: str) -> None:
    """Both take from one warm cache. Into a folder, ours also installs a Python there."""
    ours = [ENVMATRIX, "sync", *into, *CPU, "--json"]
    python = Path(json.loads(subprocess.check_output(ours))["python"])
    seconds([ENVMATRIX, "export", "envmatrix.lock", "--format", "requirements", "-o", "r", *CPU])
    uv = [find_uv_bin(), "--cache-dir", str(Home.default().uv)]
    venv = [*uv, "venv", "--python", str(python), "bare"]
    bare = [*uv, "pip", "sync", "--python", "bare", "--link-mode", link_mode, "r"]
    pairs = []
    for _ in range(3 if into else 7):
        for folder in (python.parent.parent, "bare"):
            shutil.rmtree(folder, ignore_errors=True)
        os.sync()
        mine = seconds(ours)
        os.sync()
        pairs.append((mine, seconds(venv) + seconds(bare)))
    mine, theirs = map(statistics.median, zip(*pairs, strict=True))
    print(f"sync, {link_mode}: {mine:.1f} s, against {theirs:.1f} s for uv ({mine / theirs:.2f}x)")


def verify() -> None:
    mine = median([ENVMATRIX, "verify"], 3)
    bare = median(["sh", "-c", "find ours/lib -type f -exec sha256sum {} +"], 3)
    print(f"verify: {mine:.1f} s, against {bare:.1f} s for sha256sum ({mine / bare:.2f}x)")


def bundle() -> None:
    export = ["export", "envmatrix.lock", "--format", "bundle", "-o", "b.tar", *CPU]
    for words in (export, ["sync", "--bundle", "b.tar", "--into", "bundled", *CPU]):
        peak, _ = own_peak([ENVMATRIX, *words])
        size = Path("b.tar").stat().st_size
        print(f"{words[0]}, a bundle of {size / 1e6:.0f} MB: own memory {peak / 1e6:.0f} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        seconds([ENVMATRIX, "pin", "tf2.14"])
        listing()
        sync("hardlink")
        sync("copy", "--into", "ours")
        verify()
        bundle()


if __name__ == "__main__":
    main()
