"""`doctor` and the models, on real TensorFlow."""

import json
import os
from pathlib import Path

import pytest
from support.frameworks import CPU, DENSE, DTYPES, NEWEST, full
from support.paths import ROOT, WORKLOADS

from envmatrix.model.choices import MODELS

SCRIPT = ("--", "python", WORKLOADS / "train_script.py")
PROBE = ROOT / "envmatrix" / "probe" / "launch.py"


def faults(document):
    found = (finding for finding in document["findings"] if finding["severity"] == "fault")
    return {(finding["id"], finding["workload"]): finding["evidence"] for finding in found}


def examined(real, stack, name, *options, code=1):
    return faults(real.json("doctor", stack, "--workload", name, *options, *CPU, code=code))


@pytest.mark.parametrize("stack", ["tf2.16", full("tf2.9"), full("tf2.15"), full(NEWEST)])
def test_an_overflow_is_traced_to_its_layer(real, stack):
    found = examined(real, stack, WORKLOADS / "overflowing.py", "--steps", 200)
    assert "first layer to overflow is loud (Dense)" in found["numerics", "overflowing.py"]


@pytest.mark.parametrize("stack", ["tf2.16", full("tf2.9"), full("tf2.15"), full(NEWEST)])
def test_layers_forced_to_float32_are_named(real, stack):
    found = examined(real, stack, WORKLOADS / "forced_fp32.py")
    assert "3 of 4 layers" in found["silent-fp32", "forced_fp32.py"]
    assert "hidden_2 (Dense)" in found["silent-fp32", "forced_fp32.py"]


@pytest.mark.parametrize("stack", ["tf2.16", full("tf2.9"), full(NEWEST)])
def test_a_sleeping_dataset_is_input_bound(real, stack):
    found = examined(real, stack, WORKLOADS / "sleepy_data.py", "--precision", "fp32")
    assert list(found) == [("input-bound", "sleepy_data.py")]


def test_a_workload_that_sets_its_own_policy_gets_no_all_clear(real):
    own = "tf.keras.mixed_precision.set_global_policy('mixed_float16')"
    real.write(
        "own.py", f"import tensorflow as tf\n{own}\n{(WORKLOADS / 'synthetic.py').read_text()}"
    )
    assert list(examined(real, "tf2.16", "own.py")) == [("no-control", "own.py")]


def test_the_dense_model_on_2_15_is_slow_in_matmul(real):
    found = real.json("doctor", "tf2.15", "--workload", DENSE, *CPU, code=1)
    assert faults(found)["slow-op", "dense.py"].startswith("MatMul takes")
    assert {"forward", "loss", "gradient"} <= {phase["name"] for phase in found["ops"][0]["phases"]}
    assert "| MatMul |" in real("report", found["run"], "-o", "-").stdout


@pytest.mark.full
def test_the_built_in_dense_in_bf16_on_2_17_has_no_fault(real):
    assert not examined(real, "tf2.17", "dense", "--precision", "bf16", code=0)


def test_a_fits_wait_for_input_is_seen_and_it_is_stopped_before_it_saves(real):
    quick = ("--precision", "fp32", "--steps", 25)
    found = real.json("doctor", "tf2.16", *quick, *CPU, *SCRIPT, 0.05, 1, code=1)
    assert list(faults(found)) == [("input-bound", "train_script.py")]
    assert "on the CPU, in float32 (2 matrix layers)" in str(found["passed"])
    assert list(real.folder.iterdir()) == []


@pytest.mark.full
@pytest.mark.parametrize("stack", ["tf2.4", "tf2.9", "tf2.15", "tf2.16", NEWEST])
def test_an_unmodified_script_is_watched_and_stopped_before_it_saves(real, stack):
    found = real.json("doctor", stack, *CPU, *SCRIPT, 0.1, 1, code=1)
    assert list(faults(found)) == [("input-bound", "train_script.py")]
    assert "on the CPU, in float16 (1 matrix layer) and float32 (1 matrix layer)" in str(
        found["passed"]
    )
    assert "near that of fp32" in str(found["passed"])
    assert "MatMul" in {op["name"] for op in found["ops"][0]["ops"]}
    assert list(real.folder.iterdir()) == []


@pytest.mark.full
@pytest.mark.parametrize("stack", ["tf2.15", "tf2.16"])
def test_a_loop_of_its_own_has_its_layers_and_its_input_checked(real, stack):
    found = examined(real, stack, WORKLOADS / "tape_script.py")
    assert [name for name, _ in found] == ["silent-fp32", "input-bound"]
    assert "wide_0 (Dense), wide_1 (Dense)" in found["silent-fp32", "tape_script.py"]


@pytest.mark.full
def test_a_short_fit_is_examined_with_the_latest_keras(real):
    real.write(
        "fit.py",
        "import keras, numpy\n"
        "model = keras.Sequential([keras.layers.Dense(4)])\n"
        "model.compile('adam', 'mae')\n"
        "model.fit(numpy.ones((400, 4)), numpy.zeros((400, 4)), batch_size=2)\n",
    )
    found = real.json("doctor", "tf2.17.0,keras=3.16,python=3.11", "--workload", "fit.py", *CPU)
    assert "The loss stayed finite for 100 steps" in str(found["passed"])


@pytest.mark.full
def test_a_wait_for_input_is_seen_when_the_generator_holds_the_only_thread(real):
    one_core = ("--", "taskset", "-c", min(os.sched_getaffinity(0)), *SCRIPT[1:])
    found = real.json("doctor", "tf2.4", *CPU, *one_core, 0.1, 1, code=1)
    assert [kind for kind, _ in faults(found)] == ["input-bound"]


@pytest.mark.full
@pytest.mark.parametrize("stack", ["tf2.15", "tf2.16"])
def test_an_overflow_in_a_script_is_traced_to_its_layer(real, stack):
    found = faults(real.json("doctor", stack, *CPU, *SCRIPT, 0, 1e5, code=1))
    assert "overflow is first (Dense)" in found["numerics", "train_script.py"]


def test_a_stack_without_cuda_is_told_what_it_misses(real, standins):
    bare = Path(real.json("build", "tf2.15", *CPU)["builds"][0]["python"]).parent.parent
    driver = {
        "LD_LIBRARY_PATH": f"{standins['cuda']}:{standins['nvml']}",
        "STANDIN_DRIVER": "470.82",
        "STANDIN_CUDA": 11040,
    }
    found = faults(real.json("doctor", bare, code=1, **driver))
    assert [name for name, _ in found] == ["gpu-not-used", "driver-too-old", "missing-library"]
    assert {"libcudnn.so.8", "libcublas.so.12"} <= set(
        found["missing-library", None].replace(",", "").rstrip(".").split()
    )


@pytest.mark.parametrize(
    ("name", "capability", "expected"),
    [
        ("NVIDIA GeForce GTX 1660", 75, ["no-tensor-cores"]),
        ("Tesla T4", 75, []),
        full("NVIDIA GeForce GTX 1080", 61, ["no-tensor-cores"]),
    ],
)
def test_a_gpu_without_tensor_cores_is_a_fault(real, on_null_gpu, name, capability, expected):
    gpu = {"STANDIN_NAME": name, "STANDIN_CAPABILITY": capability}
    on_null_gpu("tf2.16.1", named=True)
    found = real.json("doctor", "tf2.16.1", code=len(expected), **gpu)
    assert [finding["id"] for finding in found["findings"]] == expected
    assert "unsupported-gpu" in [check["id"] for check in found["passed"]]


TRACE = """
import json, runpy
profile = runpy.run_path({probe!r})["load"]("tensorflow.profile")

def add(plane, line, title, start, **stats):
    number = len(plane.event_metadata) + 1
    plane.event_metadata[number].name = title
    event = line.events.add(metadata_id=number, offset_ps=start * 10**9, duration_ps=10**9)
    for name, value in stats.items():
        key = len(plane.stat_metadata) + 1
        plane.stat_metadata[key].name = name
        if isinstance(value, str):
            plane.stat_metadata[key + 1].name = value
            event.stats.add(metadata_id=key, ref_value=key + 1)
        else:
            event.stats.add(metadata_id=key, int64_value=value)

found = dict()
for stat in ("tf_op", "level 0", "no CUPTI"):
    space = profile.schema().XSpace()
    host = space.planes.add(name="/host:CPU")
    thread = host.lines.add(name="tf_Compute")
    add(host, thread, "ExecutorState::Process", 0, id=1)
    add(host, thread, "gradient_tape/a/Cumsum:Cumsum", 0)
    add(host, thread, "InstantiatedCapturedFunction::Run", 2, id=2)
    add(host, thread, "ExecutorState::Process", 4, id=2)
    add(host, thread, "DecodeJpeg:DecodeJpeg", 4)
    add(host, thread, "gradient_tape/a/MatMul:MatMul", 6)
    gpu = space.planes.add(name="/device:GPU:0")
    for name in ("Stream #13(Compute)", "TensorFlow Ops") if stat != "no CUPTI" else ():
        named = dict([(stat, "gradient_tape/a/MatMul:MatMul")])
        add(gpu, gpu.lines.add(name=name), "volta_fp16_s884gemm", 7, **named)
    found[stat] = list(profile.events(space, [], on_gpu=True))
print(json.dumps(found))
"""


def test_a_gpus_trace_has_its_kernels_and_the_cpus_ops_but_no_launch_or_input(real):
    found = json.loads(real.python("tf2.16", TRACE.format(probe=str(PROBE)), *CPU))
    on_host = ["Cumsum", 0.001, "gradient", None]
    kernel = ["MatMul", 0.001, "gradient", "volta_fp16_s884gemm"]
    assert found["tf_op"] == [on_host, kernel]
    assert found["level 0"] == [on_host, kernel]
    assert found["no CUPTI"] == [on_host]


@pytest.mark.parametrize(
    ("stack", "names"),
    [
        ("tf2.16", ["transformer"]),
        *(full(stack, ["models"]) for stack in ("tf2.9", "tf2.15", NEWEST)),
    ],
)
def test_the_models_train_in_the_precision_asked_for(real, stack, names):
    found = real.json("run", stack, "--workload", *names, "--batch-size", 2, "--rounds", 1, *CPU)
    assert found["workloads"] == (list(MODELS) if names == ["models"] else names)
    for result in found["results"]:
        assert (result["failure"], result["loss_finite"]) == (None, True)
        assert result["dtype"] == DTYPES[result["precision"]]
