"""What the hooks add to a step of a PyTorch or JAX script, in processor time of its own thread.

python benchmarks/hooks.py

Each script notes its own median step, when it runs bare and when envmatrix measures it. The models
are tiny, so that noise does not drown the difference, but deep, as a hook may cost for each layer.
"""

import statistics
import subprocess
import tempfile
from pathlib import Path

from overhead import ENVMATRIX

PAIRS = 3
STEP_SECONDS = 0.010  # what the cost is held against

LOOP = """
import os, statistics, time
times = []
while True:
    times.append(time.thread_time())
    step()
    if len(times) == 250:
        steps = [after - before for before, after in zip(times[20:], times[21:])]
        os.write(os.open("median", os.O_CREAT | os.O_WRONLY), b"%.9f" % statistics.median(steps))
        if "ENVMATRIX_WORKER" not in os.environ:
            break
"""
TORCH = """
import torch
torch.set_num_threads(1)
model = torch.nn.Sequential(*(torch.nn.Linear(8, 8) for _ in range(20)))
x = torch.ones(8, 8)
"""
TORCH_TRAINS = """
optimizer = torch.optim.SGD(model.parameters(), 0.001)
def step():
    optimizer.zero_grad()
    model(x).mean().backward()
    optimizer.step()
"""
TORCH_PREDICTS = """
@torch.no_grad()
def step():
    model(x)
"""
JAX = """
import functools, jax, jax.numpy as jnp
weights = [jnp.eye(8) for _ in range(20)]

@jax.jit
def update(weights):
    loss, slopes = jax.value_and_grad(lambda own: functools.reduce(jnp.dot, own).mean())(weights)
    return [weight - 0.001 * slope for weight, slope in zip(weights, slopes)], loss

def step():
    weights[:], loss = update(weights)
    loss.block_until_ready()
"""
SCRIPTS = {
    "a PyTorch optimizer": ("torch2.16", TORCH + TORCH_TRAINS),
    "a PyTorch model's calls": ("torch2.16", TORCH + TORCH_PREDICTS),
    "a jitted JAX update": ("jax0.5", JAX),
}


def median_step(folder: Path, *words: str) -> float:
    subprocess.run([ENVMATRIX, *words], cwd=folder, capture_output=True, check=True)
    noted = folder / "median"
    seconds = float(noted.read_text())
    noted.unlink()
    return seconds


def main(folder: Path) -> None:
    for name, (stack, source) in SCRIPTS.items():
        (folder / "train.py").write_text(source + LOOP)
        where = (stack, "--device=cpu")
        bare = []
        watched = []
        for _ in range(PAIRS):
            bare.append(median_step(folder, "exec", *where, "--", "python", "train.py"))
            watched.append(median_step(folder, "run", *where, "--workload=train.py", "--rounds=1"))
        mine, theirs = statistics.median(watched), statistics.median(bare)
        print(
            f"{name}: {mine * 1000:.3f} ms watched, {theirs * 1000:.3f} ms bare, "
            f"which adds {(mine - theirs) / STEP_SECONDS:+.1%} to a 10 ms step"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
