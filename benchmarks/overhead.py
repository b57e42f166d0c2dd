"""What envmatrix itself costs: start-up, `exec`, and the main job's time and memory.

    python benchmarks/overhead.py [--main-job]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

ENVMATRIX = str(Path(sys.executable).with_name("envmatrix"))


def seconds(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def side_by_side(label: str, ours: list[str], bare: list[str]) -> None:
    pairs = [(seconds(ours), seconds(bare)) for _ in range(30)]
    mine, theirs = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
    print(f"{label}: {mine:.0f} ms, against {theirs:.0f} ms for bare Python ({mine / theirs:.1f}x)")


def main_job(label: str, home: str) -> None:
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        command = [ENVMATRIX, "bisect", "--from", "tf2.9", "--to", "tf2.14", "--json"]
        process = psutil.Popen(command, env=os.environ | {"ENVMATRIX_HOME": home}, stdout=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.5)
        output.seek(0)
        result = json.load(output)
    print(
        f"main job, {label}: {time.perf_counter() - started:.0f} s, {result['rounds']} rounds, "
        f"verdict {result['verdict']}, own memory {peak / 1e6:.0f} MB"
    )


def main() -> None:
    built = subprocess.check_output([ENVMATRIX, "build", "tf2.14", "--json"])
    python = json.loads(built)["builds"][0]["python"]
    side_by_side("--help", [ENVMATRIX, "--help"], [sys.executable, "-c", ""])
    side_by_side("exec", [ENVMATRIX, "exec", "tf2.14", "--", "python", "-c", ""], [python, "-c", ""])
    if "--main-job" in sys.argv:
        with tempfile.TemporaryDirectory() as home:
            main_job("cold", home)
            main_job("warm", home)


if __name__ == "__main__":
    main()
