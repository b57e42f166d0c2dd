"""Whole PyTorch and JAX scripts as workloads: launchers, loaders, trainers, and queued work."""

import socket

import psutil
import pytest
from support.frameworks import CPU

from envmatrix.stacks import catalogue

TORCH = f"torch{catalogue.framework('torch').releases[-1].version}"
ONCE = ("--rounds", 1, "--steps", 30, *CPU)

# Each step takes 30 ms or more, so a time below that was not waited for.
QUEUED = """
import time, jax, jax.numpy as jnp
def slowly(value):
    time.sleep(0.03)
    return value
@jax.jit
def update(weights):
    loss, slopes = jax.value_and_grad(lambda own: (own @ own).mean())(weights)
    late = jax.pure_callback(slowly, slopes, slopes)
    return weights - late, loss
weights = jnp.zeros((300, 300))
while True:
    weights, loss = update(weights)
"""
RANKS = """
import os, pathlib, sys, time
import torch
import torch.distributed as dist

def train(rank=None):
    if rank is None:
        dist.init_process_group("gloo")
    else:
        dist.init_process_group("gloo", f"file://{sys.argv[1]}/store", rank=rank, world_size=2)
    pathlib.Path(f"{os.getpid()}.pid").touch()
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
    optimizer = torch.optim.SGD(model.parameters(), 0.0)
    while True:
        # Only the loss of rank 0 is finite, only rank 1 is slow, and it is first to take a step.
        time.sleep(0.03 * dist.get_rank())
        (model(torch.ones(4)).sum() + (float("nan") if dist.get_rank() else 0)).backward()
        if not dist.get_rank():
            time.sleep(0.01)
        optimizer.step()

if __name__ == "__main__":
    torch.multiprocessing.spawn(train, nprocs=2) if sys.argv[1:] else train()
"""
LOADER = """
import os, pathlib, time
import torch

class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 10_000
    def __getitem__(self, index):
        pathlib.Path(f"{os.getpid()}.pid").touch()
        time.sleep(0.04)
        return torch.ones(4)

model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.0)
for batch in torch.utils.data.DataLoader(Slow(), num_workers=2):
    model(batch).sum().backward()
    optimizer.step()
"""
TRAINER = """
import torch
import transformers as hub
sizes = dict(vocab_size=16, hidden_size=8, num_hidden_layers=1, num_attention_heads=2)
model = hub.BertForSequenceClassification(hub.BertConfig(intermediate_size=8, **sizes))
rows = [{"input_ids": torch.arange(6), "labels": row % 2} for row in range(64)]
settings = hub.TrainingArguments(
    "out", max_steps=40, save_steps=5, gradient_accumulation_steps=2, bf16=True, use_cpu=True
)
trainer = hub.Trainer(model, settings, train_dataset=rows)
trainer.train()
trainer.save_model()
"""
LIGHTNING = """
import lightning, torch
class Learner(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)
    def training_step(self, batch):
        return self.layer(batch).square().mean()
    def validation_step(self, batch):
        self.layer(batch)
    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())
rows = torch.utils.data.DataLoader(torch.ones(10, 4))
trainer = lightning.Trainer(
    max_epochs=4, precision="bf16-mixed", logger=False, default_root_dir="out"
)
trainer.fit(Learner(), rows, rows)
"""


def survivors(cli):
    noted = [int(path.stem) for path in cli.folder.glob("*.pid")]
    assert len(noted) >= 2
    running = [psutil.Process(pid) for pid in noted if psutil.pid_exists(pid)]
    _, alive = psutil.wait_procs(running, timeout=10)
    return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_the_work_that_jax_has_queued_is_waited_for(real):
    real.write("train.py", QUEUED)
    (result,) = real.json("run", "jax0.5", "--workload", "train.py", *ONCE)["results"]
    assert (result["failure"], result["dtype"], result["loss_finite"]) == (None, "float32", True)
    assert result["seconds"] >= 0.03


@pytest.mark.full
@pytest.mark.parametrize(
    "command",
    [
        "torchrun --nproc_per_node 2 --master_addr 127.0.0.1 --master_port {port} train.py",
        "python train.py {{tmp}}",
    ],
    ids=["torchrun", "spawn"],
)
def test_two_ranks_run_alone_are_timed_at_rank_0_and_end_with_the_round(real, command):
    real.write("train.py", RANKS)
    words = ("--extract", "steps", "--", *command.format(port=free_port()).split())
    stacks = ("torch1.12,MY_STACK=a", "torch1.12,MY_STACK=b")  # it starts soonest
    found = real.json("run", *stacks, *ONCE, *words, GLOO_SOCKET_IFNAME="lo")
    assert any("it ran alone" in note for note in found["notes"])
    for result in found["results"]:
        assert (result["failure"], result["loss_finite"]) == (None, True)
        assert result["seconds"] >= 0.025
    assert survivors(real) == []


@pytest.mark.full
def test_the_wait_for_a_data_loaders_workers_counts_and_they_end_with_the_round(real):
    real.write("train.py", LOADER)
    (result,) = real.json("run", TORCH, "--workload", "train.py", *ONCE)["results"]
    assert result["seconds"] >= 0.015
    assert survivors(real) == []


@pytest.mark.full
@pytest.mark.parametrize(
    ("packages", "source"),
    [(("transformers", "accelerate"), TRAINER), (("lightning",), LIGHTNING)],
    ids=["trainer", "lightning"],
)
def test_a_mixed_trainer_gets_its_control_and_saves_no_checkpoint(real, packages, source):
    real.write("train.py", source)
    added = [f"--with={package}" for package in packages]
    results = real.json("run", TORCH, *added, "--workload", "train.py", *ONCE)["results"]
    assert [result["failure"] for result in results] == [None, None]
    assert [result["dtype"] for result in results] == ["float32", "bfloat16"]
    assert [path for path in real.folder.glob("out/**/*") if path.is_file()] == []
