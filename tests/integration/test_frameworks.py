"""PyTorch and JAX. PyTorch is 5 GB with the CUDA that it needs, so its cases are `full`."""

import pytest
from support.frameworks import CPU, DTYPES, full
from support.paths import ROOT

from envmatrix.model.choices import BUILT_IN
from envmatrix.stacks import catalogue

NEWEST = {name: name + catalogue.framework(name).releases[-1].version for name in ("torch", "jax")}
TORCH = """
import time, torch
class Loud(torch.nn.Module):
    def forward(self, features):
        return features * 1e3 * 1e3
def model():
    return torch.nn.Sequential(torch.nn.Linear(8, 8), Loud(), torch.nn.Linear(8, 1))
def dataset():
    while True:
        time.sleep(0.05)
        yield torch.ones(8, 8), torch.ones(8, 1)
"""
JAX = """
import jax, jax.numpy as jnp
def make_step(precision):
    weights = jnp.full((8, 8), 300, {"fp16": "float16", "fp32": "float32"}[precision])
    product = jax.jit(lambda w: (w @ w).mean())
    return lambda: product(weights)
"""


@pytest.mark.parametrize(
    ("stack", "precision"),
    [
        ("jax0.5", "bf16"),
        full("jax0.4.23", "bf16"),
        full(NEWEST["jax"], "fp16"),
        full("torch1.12", "bf16"),
        full("torch2.3", "fp16"),
        full(NEWEST["torch"], "fp16"),
    ],
)
def test_the_standard_benchmark_trains_in_the_precision_asked_for(real, stack, precision):
    found = real.json("run", stack, "--precision", precision, "--rounds", 1, *CPU)
    assert [result["workload"] for result in found["results"][::2]] == list(BUILT_IN)
    for result in found["results"]:
        assert (result["failure"], result["device"], result["loss_finite"]) == (None, "cpu", True)
        assert result["dtype"] == DTYPES[result["precision"]]


@pytest.mark.full
@pytest.mark.parametrize(
    ("first", "last", "count"), [("torch2.1", "torch2.3", 3), ("jax0.4.29", "jax0.4.31", 3)]
)
def test_a_bisect_runs_over_real_releases(real, first, last, count):
    ends = ("--from", first, "--to", last, "--precision", "bf16")
    found = real.json("bisect", *ends, "--workload", "dense", "--no-causes", *CPU)
    assert found["verdict"] in ("none", "regression")
    assert len([step for step in found["steps"] if step["precision"] == "bf16"]) == count - 1


def test_a_pin_of_jax_has_the_plugin_for_its_own_python(real):
    real("pin", "jax0.4.30,python=3.11")
    assert "jax_cuda12_plugin-0.4.30-cp311" in (real.folder / "envmatrix.lock").read_text()
    real("pin", "--update", "envmatrix.lock,python=3.10")
    assert "jax_cuda12_plugin-0.4.30-cp310" in (real.folder / "envmatrix.lock").read_text()


@pytest.mark.parametrize(
    ("stack", "source", "expected"),
    [
        ("jax0.5", JAX, {"numerics": "overflow is dot_general"}),
        full("torch2.3", TORCH, {"numerics": "overflow is 1 (Loud)", "input-bound": "waits"}),
    ],
    ids=["jax", "torch"],
)
def test_doctor_looks_into_their_workloads(real, stack, source, expected):
    real.write("work.py", source)
    found = real.json("doctor", stack, "--workload", "work.py", *CPU, code=1)
    evidence = {finding["id"]: finding["evidence"] for finding in found["findings"]}
    assert all(words in evidence[name] for name, words in expected.items()), evidence
    assert found["ops"][0]["ops"]


@pytest.mark.full
@pytest.mark.parametrize(
    ("stack", "name"), [("py3.9,mxnet=1.9.1", "mxnet_dense.py"), ("tf1.15", "graph_rewrite.py")]
)
def test_the_examples_in_the_docs_run(real, stack, name):
    example = ROOT / "docs" / "examples" / name
    control, _ = real.json("run", stack, "--workload", example, "--rounds", 1, *CPU)["results"]
    assert (control["failure"], control["loss_finite"]) == (None, True)
