"""Try every GPU path on this host, and write gpu-report.md. It is `make test-gpu`.

python scripts/gpu_trial.py [WORD...]    only the trials whose titles have one of these words
"""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from envmatrix.host.gpu import find_gpu
from envmatrix.report.anonymous import anonymous

# Both have CUDA 12, which drivers from 525 on can run. The first has no native code for an H100.
OLD, NEW = "tf2.15", "tf2.18"
OTHERS = {"PyTorch": "torch2.4", "JAX": "jax0.5"}
FILES = {
    # It is slow only with the later cuDNN, so the right cause is known.
    "planted.py": """
import importlib.metadata, time
import tensorflow as tf
IS_LATER = not importlib.metadata.version("nvidia-cudnn-cu12").startswith("9.3.")
def make_step(precision):
    layer, batch = tf.keras.layers.Conv2D(64, 3), tf.ones((32, 56, 56, 64))
    forward = tf.function(lambda: tf.reduce_mean(layer(batch)))
    return lambda: time.sleep(0.01 + 0.02 * (IS_LATER and precision == "fp16")) or forward()
""",
    "train.py": """
import numpy, tensorflow as tf
tf.keras.mixed_precision.set_global_policy("mixed_float16")
model = tf.keras.Sequential([tf.keras.layers.Dense(512), tf.keras.layers.Dense(8, dtype="float32")])
model.compile("sgd", "mse")
model.fit(numpy.ones((9999, 512)), numpy.ones((9999, 8)), epochs=9999)
""",
}


class Trial(NamedTuple):
    title: str
    arguments: str
    passes: Callable[[dict], object]
    needs: str | None = None  # a program


def trained(found: dict) -> bool:
    dtypes = {"fp32": "float32", "fp16": "float16"}
    results = found["results"]
    return all(
        (r["failure"], r["device"], r["dtype"]) == (None, "gpu", dtypes[r["precision"]])
        for r in results
    )


def examined(*checks: str) -> Callable[[dict], bool]:
    return lambda found: {*checks} <= {c["id"] for c in (*found["passed"], *found["findings"])}


def registered(found: dict) -> bool:
    return all(b["loaded"]["gpu"] and not b["loaded"]["foreign"] for b in found["builds"])


SAMPLED = ("throttled", "gpu-shared", "slow-op", "tensor-cores-idle")
ONE = "--workload conv --rounds 1"
TRIALS = (
    Trial("Finding the GPU and its driver", "hosts", lambda found: found["hosts"][0]["driver"]),
    Trial("Registering it with the stack's own CUDA", f"build {OLD} {NEW}", registered),
    Trial("Timing, with memory caps and PTX", f"run {OLD} {NEW}", trained),
    Trial("Peak memory", f"run {NEW} {ONE} --metric memory", trained),
    Trial("The models", f"run {NEW} --workload models --rounds 1", trained),
    Trial(
        "No finding in a stack against itself",
        f"bisect --from {NEW} --to {NEW},A_B=1",
        lambda found: found["verdict"] == "none",
    ),
    Trial(
        "cuDNN as a cause, and its remedies",
        f"bisect --from {NEW},cudnn=9.3 --to {NEW},cudnn=9.5 --workload planted.py --budget 30m",
        lambda found: [cause["component"] for cause in found["findings"][0]["causes"]] == ["cudnn"],
    ),
    Trial("doctor's profile and NVML samples", f"doctor {NEW} --workload conv", examined(*SAMPLED)),
    Trial(
        "doctor on a script",
        f"doctor {NEW} -- python train.py",
        examined("input-bound", "tensor-cores-idle"),
    ),
    Trial("A pin's evidence", f"pin {NEW}", lambda found: found["evidence"]["device"] == "gpu"),
    Trial("A pin, checked", "check", lambda found: found["verdict"] == "holds"),
    Trial("A pin, synced", "sync --into venv", lambda found: found["device"] == "gpu"),
    Trial("A pin's synced folder", f"run venv {ONE}", trained),
    *(Trial(f"Timing in {name}", f"run {stack}", trained) for name, stack in OTHERS.items()),
    *(
        Trial(f"doctor in {name}", f"doctor {stack} --workload conv", examined(*SAMPLED))
        for name, stack in OTHERS.items()
    ),
    Trial("Docker's device request", f"run {NEW} {ONE} --backend docker", trained, "docker"),
    Trial("Apptainer's --nv", f"run {NEW} {ONE} --backend apptainer", trained, "apptainer"),
    Trial("A GPU through Slurm", f"run {NEW} {ONE} --executor slurm", trained, "sbatch"),
)


def attempt(trial: Trial, folder: str) -> tuple[str, str]:
    """How it went, and what it printed."""
    if trial.needs and not shutil.which(trial.needs):
        return f"not tried: no {trial.needs}", ""
    command, *rest = shlex.split(trial.arguments)
    words = [sys.executable, "-m", "envmatrix", command, "--json", *rest]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    try:
        has_passed = trial.passes(json.loads(done.stdout))
    except (ValueError, LookupError, TypeError):
        has_passed = False
    printed = done.stderr[-5000:] + done.stdout
    return "passed" if has_passed else f"FAILED (exit code {done.returncode})", printed


def main(words: list[str]) -> int:
    if not find_gpu():
        sys.exit("error: this host shows no NVIDIA GPU")
    rows, details = ["| Path | Result | Seconds |", "|-|-|-|"], []
    with tempfile.TemporaryDirectory(dir=Path.cwd(), prefix=".gpu-") as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        for trial in (t for t in TRIALS if not words or any(word in t.title for word in words)):
            print(f"{trial.title}: ", end="", flush=True)
            started = time.monotonic()
            outcome, printed = attempt(trial, folder)
            print(outcome)
            rows.append(f"| {trial.title} | {outcome} | {time.monotonic() - started:.0f} |")
            details.append(
                f"## {trial.title}\n\n```\n$ envmatrix {trial.arguments}\n{printed}```\n"
            )
            # After each trial, so that a run which is cut short still leaves its report.
            Path("gpu-report.md").write_text(anonymous("\n".join([*rows, "", *details])))
    print("Wrote gpu-report.md. It has no user names, home folders or credentials.")
    return any("FAILED" in row for row in rows)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
