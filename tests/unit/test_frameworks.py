"""PyTorch and JAX. PyTorch is 5 GB with the CUDA that it needs, so its real cases are `full`."""

import pytest
from integration.test_tensorflow import CPU, DTYPES, full
from support.paths import ROOT

from envmatrix.errors import BadInput
from envmatrix.matrix import catalogue, rules
from envmatrix.matrix.names import parse_stack
from envmatrix.model.choices import BUILT_IN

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
    ("name", "expected"),
    [
        ("torch2.1", ("torch2.1.2", "12.1.105", "8.9.2.26")),
        ("PyTorch1.12.0", ("torch1.12.0", "10.2", "7.6.5")),
        ("torch2.4,cudnn=9.5", ("torch2.4.1,cudnn=9.5", "12.1.105", "9.5")),
        ("jax0.4.30", ("jax0.4.30", "12.5.82", "9.1.1.17")),
        ("tf2.14,torch=2.1", ("tf2.14.1,torch=2.1", "11.8.89", "8.7.0.84")),
        ("py3.9,torch=1.13", ("py3.9,torch=1.13", None, None)),
    ],
)
def test_a_release_has_its_own_cuda(name, expected):
    found = rules.summarise(parse_stack(name))
    assert (found.name, found.cuda, found.cudnn) == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("torch2.1,cuda=11.8", "comes with its own CUDA 12.1"),
        ("torch1.12,cudnn=8.1", "comes with its own"),
        ("torch2.4,cudnn=8.9", "too old for PyTorch"),
        ("torch2.14,driver=535", "too old for CUDA 13.0"),
        ("jax0.4.32", "there is no JAX 0.4.32"),
    ],
)
def test_what_cannot_work_is_refused(name, message):
    with pytest.raises(BadInput, match=message):
        rules.summarise(parse_stack(name))


def test_a_matrix_includes_another_framework_as_a_stack_of_its_own(cli):
    cli.write("m.yaml", "axes: {tensorflow: [2.14]}\ninclude: [{torch: 2.1}]\n")
    assert [s["framework"] for s in cli.json("matrix", "m.yaml")["stacks"]] == [
        "tensorflow",
        "torch",
    ]
    cli.write("m.yaml", "axes: {tensorflow: [2.14], jax: [0.5]}\n")
    assert "one framework" in cli("matrix", "m.yaml", code=2).stderr
    assert "envmatrix run" in cli("bisect", "--from", "tf2.14", "--to", "torch2.1", code=2).stderr


def test_a_listing_of_pytorch_names_it_as_the_framework(cli):
    cli.write("conda.txt", "python=3.9.16=h7a1cb2a_0\npytorch=2.0.1=py3.9_cuda11.7_cudnn8.5.0_0\n")
    found = cli.json("import", "conda.txt")
    assert (found["stack"]["framework"], found["likely"]["cudnn"]) == ("torch", "8.5.0.96")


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
