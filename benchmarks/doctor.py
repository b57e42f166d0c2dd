"""`doctor` against an import of the framework, and `--log` against a plain read of the file."""

import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from overhead import ENVMATRIX, own_peak, seconds

LINES = (
    "{n}/1563 [=====>......] - ETA: 41s - loss: 1.{n} - accuracy: 0.{n}",
    "2024-03-01 10:00:00.{n}: I tensorflow/core/common_runtime/executor.cc:1197] Executor start",
    "2024-03-01 10:00:00.{n}: W tensorflow/stream_executor/platform/default/dso_loader.cc:64] "
    "Could not load dynamic library 'libnvinfer.so.7'; dlerror: libnvinfer.so.7: cannot open",
)


def start_up() -> None:
    built = subprocess.check_output([ENVMATRIX, "build", "tf2.14", "--json"])
    bare = [json.loads(built)["builds"][0]["python"], "-c", "import tensorflow"]
    pairs = [(seconds([ENVMATRIX, "doctor", "tf2.14"]), seconds(bare)) for _ in range(5)]
    mine, theirs = map(statistics.median, zip(*pairs, strict=True))
    print(f"doctor: {mine:.1f} s, against {theirs:.1f} s for one import ({mine / theirs:.2f}x)")


def log(megabytes: int) -> None:
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "job.out")).open("w") as file:
            while file.tell() < megabytes * 1e6:
                lines = chance.choices(LINES, (80, 15, 5), k=1000)
                file.writelines(line.format(n=chance.randrange(9999)) + "\n" for line in lines)
        started = time.perf_counter()
        peak, _ = own_peak([ENVMATRIX, "doctor", "--log", str(path)])
        mine, bare = time.perf_counter() - started, seconds(["sha256sum", str(path)])
    print(
        f"--log, {megabytes} MB: {mine:.1f} s ({mine / bare:.0f}x sha256sum), {peak / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    start_up()
    log(10)
    log(100)
