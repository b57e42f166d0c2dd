"""The headline command with a warm cache, in today's code and in the first release, in turn.

python benchmarks/against_released.py [PAIRS]

Both use the same home, which is ENVMATRIX_HOME if that is set. The first run only fills it.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import released

BISECT = ["-m", "envmatrix", "bisect", "--from", "tf2.9", "--to", "tf2.14", "--json"]


def seconds(label: str, python: str | Path, folder: Path) -> float:
    environ = {"ENVMATRIX_HOME": str(folder / "home"), **os.environ}
    started = time.perf_counter()
    done = subprocess.run([python, *BISECT], cwd=folder, env=environ, capture_output=True)
    took = time.perf_counter() - started
    if done.returncode:
        sys.exit(done.stderr.decode())
    result = json.loads(done.stdout)
    print(f"{label}: {took:.0f} s, {result['rounds']} rounds, {result['verdict']}", flush=True)
    return took


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        first = released.unpack(folder / "released")
        seconds("filling the cache", sys.executable, folder)
        pairs = [
            (seconds(released.COMMIT, first, folder), seconds("today", sys.executable, folder))
            for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
        ]
    before, now = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"{before:.0f} s against {now:.0f} s: {before / now:.2f}x faster")


if __name__ == "__main__":
    main()
