"""What envmatrix itself costs: start-up, `exec`, a hybrid, and the main job's time and memory.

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
from dataclasses import replace
from pathlib import Path

import psutil

from envmatrix.model.progress import Silent
from envmatrix.options import BuildOptions
from envmatrix.stacks.names import parse_stack
from envmatrix.workflows.build import build
from envmatrix.workflows.setup.toolchain import Toolchain

ENVMATRIX = str(Path(sys.executable).with_name("envmatrix"))


def seconds(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def side_by_side(label: str, ours: list[str], bare: list[str]) -> None:
    pairs = [(seconds(ours), seconds(bare)) for _ in range(30)]
    mine, theirs = (statistics.median(times) * 1000 for times in zip(*pairs, strict=True))
    print(f"{label}: {mine:.0f} ms, against {theirs:.0f} ms for bare Python ({mine / theirs:.1f}x)")


def hybrid() -> None:
    """A built stack with one small package in another release, as the search for causes makes."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["ENVMATRIX_HOME"] = home
        options = BuildOptions(stacks=("tf2.14",), device="cpu")
        (built,) = build(options, Silent())
        toolchain = Toolchain.of(options, Silent())
        lock = toolchain.resolver.lock(parse_stack("tf2.14"))
        started = time.perf_counter()
        older = toolchain.resolver.components.packages(lock.python, [("six", "1.15.0")])
        lock = replace(lock, packages=(*(f for f in lock.packages if f.name != "six"), *older))
        python = toolchain.builder("cpu").build(lock).python
        ready = time.perf_counter() - started
        first, usual = (seconds([p, "-c", "import tensorflow"]) for p in (python, built.python))
        print(
            f"hybrid: ready in {ready:.1f} s; its first import takes {first / usual:.2f}x as long"
        )


def own_peak(command: list[str], **variables: str) -> tuple[int, bytes]:
    """The most memory that a process held, without its children, and what it printed."""
    peak = 0
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(command, env=os.environ | variables, stdout=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.2)
        if process.returncode:
            sys.exit(f"{command} exited with {process.returncode}")
        output.seek(0)
        return peak, output.read()


def main_job(label: str, home: str) -> None:
    started = time.perf_counter()
    command = [ENVMATRIX, "bisect", "--from", "tf2.9", "--to", "tf2.14", "--json"]
    peak, output = own_peak(command, ENVMATRIX_HOME=home)
    result = json.loads(output)
    print(
        f"main job, {label}: {time.perf_counter() - started:.0f} s, {result['rounds']} rounds, "
        f"verdict {result['verdict']}, own memory {peak / 1e6:.0f} MB"
    )


def main() -> None:
    # An installed envmatrix has its bytecode. Without it, every start would time the compiler.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    built = subprocess.check_output([ENVMATRIX, "build", "tf2.14", "--json"])
    python = json.loads(built)["builds"][0]["python"]
    side_by_side("--help", [ENVMATRIX, "--help"], [sys.executable, "-c", ""])
    side_by_side(
        "exec", [ENVMATRIX, "exec", "tf2.14", "--", "python", "-c", ""], [python, "-c", ""]
    )
    hybrid()
    if "--main-job" in sys.argv:
        with tempfile.TemporaryDirectory() as home:
            main_job("cold", home)
            main_job("warm", home)


if __name__ == "__main__":
    main()
