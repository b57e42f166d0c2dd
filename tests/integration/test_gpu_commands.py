"""The commands on a GPU, with real frameworks on the null GPU. Times are what the tests set."""

import shlex

import pytest
import requests
from support.frameworks import NEWEST, full

RELEASES = [*map(full, ["tf2.3", "tf2.10", "tf2.16", "torch2.3"])]
CONV = ("--workload", "conv")
# `conv` has four layers. Their filters' gradients come last in a step, long after its loss.
SLOW_GRADIENTS = "wgrad_ffma=30000:wgrad_xmma=10000:*=0"

KERAS_SCRIPT = """
import tensorflow as tf
layers = [tf.keras.Input((8, 8, 8)), tf.keras.layers.Conv2D(8, 3), tf.keras.layers.Conv2D(8, 3)]
model = tf.keras.Sequential([*layers, tf.keras.layers.Activation("linear", dtype="float32")])
model.compile("sgd", "mse", **({"jit_compile": False} if hasattr(model, "jit_compile") else {}))
batch = tf.ones((8, 8, 8, 8)), tf.ones((8, 4, 4, 8))
model.fit(tf.data.Dataset.from_tensors(batch).repeat(9999), verbose=0)
"""
TORCH_SCRIPT = """
import torch
model = torch.nn.Sequential(torch.nn.Conv2d(8, 8, 3), torch.nn.Conv2d(8, 8, 3)).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for _ in range(9999):
    optimizer.zero_grad()
    model(torch.ones(8, 8, 8, 8, device="cuda")).float().mean().backward()
    optimizer.step()
"""


@pytest.fixture(autouse=True)
def costs(real):
    real.environ |= {"STANDIN_CLOCK": "made-up", "STANDIN_COSTS": SLOW_GRADIENTS}


def seconds(document):
    return [result["seconds"] for result in document["results"]]


def flowing(text):
    return " ".join(text.split())


@pytest.mark.parametrize("stack", ["tf2.16", *map(full, ["tf2.3", "tf2.10", NEWEST, "torch2.3"])])
def test_timing_waits_for_the_device(real, on_null_gpu, stack):
    found = real.json("run", *on_null_gpu(stack), *CONV, "--rounds", 1)
    assert (found["device"], found["gpu"]["name"]) == ("gpu", "Stand-in A100")
    assert seconds(found) == pytest.approx([0.12, 0.04], rel=0.01)


@pytest.mark.parametrize("stack", [full("tf2.16"), full("torch2.3")])
def test_timing_waits_on_a_real_clock_too(real, on_null_gpu, stack):
    found = real.json("run", *on_null_gpu(stack), *CONV, "--rounds", 1, STANDIN_CLOCK="real")
    in_fp32, in_fp16 = seconds(found)
    assert in_fp32 >= 0.12
    assert in_fp16 >= 0.04


@pytest.mark.parametrize("stack", RELEASES)
def test_a_script_is_timed_on_the_device_in_both_precisions(real, on_null_gpu, stack):
    real.write("train.py", TORCH_SCRIPT if stack.startswith("torch") else KERAS_SCRIPT)
    options = ("--workload", "train.py", "--precision", "fp16", "--rounds", 1, "--steps", 30)
    found = real.json("run", *on_null_gpu(stack), *options)
    assert [result["device"] for result in found["results"]] == ["gpu", "gpu"]
    assert seconds(found) == pytest.approx([0.06, 0.02], rel=0.01)


@pytest.mark.full
def test_keras_3_trains_through_xla_as_it_does_by_default(real, on_null_gpu):
    on_null_gpu("tf2.16.1", named=True)
    real.write("train.py", KERAS_SCRIPT.replace('{"jit_compile": False}', "{}"))
    options = ("--workload", "train.py", "--precision", "fp16", "--rounds", 1, "--steps", 30)
    found = real.json("run", "tf2.16.1", *options)
    assert [result["xla"] for result in found["results"]] == [True, True]
    assert seconds(found) == pytest.approx([0.06, 0.02], rel=0.01)


@pytest.mark.full
def test_cudnn_is_named_as_the_cause_confirmed_alone_and_held_back(real, on_null_gpu):
    good, bad = "tf2.16.1,cudnn=8.9.6", "tf2.16.1,HARMLESS=1"
    on_null_gpu(good, "tf2.16.1", named=True)
    real.environ["STANDIN_COSTS"] = f"wgrad_xmma@8907=40000:{SLOW_GRADIENTS}"
    (finding,) = real.json("bisect", "--from", good, "--to", bad, *CONV)["findings"]
    (cause,) = finding["causes"]
    assert (cause["component"], cause["before"], cause["after"]) == (
        "cudnn",
        "8.9.6.50",
        "8.9.7.29",
    )
    assert cause["with"] == []
    assert cause["share"] == pytest.approx(1, abs=0.02)
    (held,) = (remedy for remedy in finding["remedies"] if remedy["works"])
    assert held["stack"]["cudnn"] == "8.9.6.50"
    real.write("train.py", "import ctypes; print(ctypes.CDLL('libcudnn.so.8').cudnnGetVersion())")
    assert real(*shlex.split(held["command"])[1:]).stdout == "8906\n"


@pytest.mark.parametrize("stack", RELEASES)
def test_doctor_tells_whether_the_tensor_cores_are_used(real, on_null_gpu, stack):
    (folder,) = on_null_gpu(stack)
    real.environ |= {"STANDIN_COSTS": "wgrad_ffma=30000:wgrad_xmma=10000:*=1"}
    healthy = real.json("doctor", folder, *CONV)
    assert healthy["findings"] == []
    found = real.json("doctor", folder, *CONV, code=1, STANDIN_NO_TENSOR_CORES=1)
    assert "tensor-cores-idle" in [finding["id"] for finding in found["findings"]]


@pytest.mark.full
def test_a_pin_keeps_the_gpus_evidence_and_check_measures_it_again(real, on_null_gpu):
    on_null_gpu("tf2.16.1", named=True)
    real("run", "tf2.16.1", *CONV, "--rounds", 2)
    evidence = real.json("pin", "tf2.16.1")["evidence"]
    assert (evidence["host"]["gpu"], evidence["host"]["driver"]) == ("Stand-in A100", "535.104.05")
    assert [result["speedup"] for result in evidence["results"]] == [pytest.approx(3, rel=0.01)]
    assert real.json("check")["verdict"] == "holds"
    said = real("check", code=1, STANDIN_DRIVER="580.65.06", STANDIN_NO_TENSOR_CORES=1).stdout
    assert "driver from 535.104.05 to 580.65.06" in flowing(said)


@pytest.mark.full
@pytest.mark.parametrize("lab", ["sqlite"], indirect=True)
def test_a_pushed_run_reaches_the_registrys_grid(real, on_null_gpu, lab, group):
    real.environ |= lab.variables
    real("run", *on_null_gpu("tf2.16"), *CONV, "--rounds", 2, STANDIN_NAME="Stand-in for the grid")
    real("registry", "push", group, "--run")
    page = requests.get(
        f"{lab.address}/grid", headers={"Authorization": f"Bearer {lab.token}"}
    ).text
    assert "Stand-in for the grid" in page
    assert "535.104.05" in page
    assert "3x" in page
