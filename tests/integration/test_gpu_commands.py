"""The commands on a GPU, with real frameworks on the null GPU. Times are what the tests set."""

import json

import pytest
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


@pytest.mark.parametrize(
    ("stack", "are_idle"), [full("tf2.16", False), full("tf2.16", True), full("torch2.3", True)]
)
def test_doctor_tells_whether_the_tensor_cores_are_used(real, on_null_gpu, stack, are_idle):
    variables = {
        "STANDIN_COSTS": "wgrad_ffma=30000:wgrad_xmma=10000:*=1",
        "STANDIN_NO_TENSOR_CORES": "1" if are_idle else "0",
    }
    # The exit code is left open, since it goes by the loss too, which means nothing here.
    said, _ = real.start("doctor", "--json", *on_null_gpu(stack), *CONV, **variables).communicate()
    faults = {finding["id"] for finding in json.loads(said)["findings"]} - {"numerics"}
    assert faults == ({"tensor-cores-idle"} if are_idle else set())
