"""A warm `sync --into` of some 180 conda packages, against micromamba on the same explicit list.

python benchmarks/conda_sync.py [SPEC...]      micromamba must be on PATH
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from overhead import ENVMATRIX, seconds

SPECS = ["python=3.11", "numpy", "scipy", "pandas", "matplotlib-base", "scikit-learn", "ffmpeg"]
PAIRS = 5


def timed(command: list[str], folder: str) -> float:
    shutil.rmtree(folder, ignore_errors=True)
    os.sync()
    return seconds(command)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # Both caches are on the disk of the folders, so both may link.
        os.environ |= {"ENVMATRIX_HOME": f"{folder}/home", "MAMBA_ROOT_PREFIX": f"{folder}/mamba"}
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", f"{folder}/theirs"]
        seconds([*create, "--channel", "conda-forge", *(sys.argv[1:] or SPECS)])
        export = ["micromamba", "env", "export", "--explicit", "--md5", "--prefix", "./theirs"]
        Path("explicit.txt").write_bytes(subprocess.check_output(export))
        count = len(list(Path("theirs/conda-meta").glob("*.json")))
        seconds([ENVMATRIX, "import", "explicit.txt", "--conda", "--strict", "-o", "a.lock"])
        ours = [ENVMATRIX, "sync", "a.lock", "--into", "ours", "--device", "cpu"]
        bare = [*create, "--file", "explicit.txt"]
        rivals = {"micromamba": bare, "micromamba --no-pyc": [*bare, "--no-pyc"]}
        seconds(ours)
        times: dict[str, list[float]] = {name: [] for name in ("ours", *rivals)}
        for _ in range(PAIRS):
            times["ours"].append(timed(ours, "ours"))
            for name, command in rivals.items():
                times[name].append(timed(command, "theirs"))
        mine = statistics.median(times["ours"])
        for name in rivals:
            theirs = statistics.median(times[name])
            print(
                f"sync --into, {count} conda packages: {mine:.1f} s, "
                f"against {theirs:.1f} s for {name} ({mine / theirs:.2f}x)"
            )


if __name__ == "__main__":
    main()
