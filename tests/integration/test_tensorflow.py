"""Real TensorFlow. The cases marked `full` build many releases."""

import json
from pathlib import Path

import pytest
from support.frameworks import CPU, DENSE, DTYPES, NEWEST, full
from support.host import needs_onednn
from support.indexes import LocalIndex
from support.paths import WORKLOADS

from envmatrix.model import versions
from envmatrix.model.choices import BUILT_IN
from envmatrix.sources.index import Index
from envmatrix.sources.user_settings import package_indexes

FIT = """
import time, numpy, tensorflow as tf
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
pause = tf.keras.callbacks.LambdaCallback(on_train_batch_begin=lambda *_, **__: time.sleep(0.1))
model.fit(numpy.ones((9999, 1)), numpy.ones(9999), batch_size=1, epochs=9999, callbacks=[pause])
"""


def causes(finding):
    return [(cause["component"], cause["before"], cause["after"]) for cause in finding["causes"]]


def upgrades(document):
    return [(f["kind"], f["workload"], f["after"]["version"]) for f in document["findings"]]


@pytest.mark.parametrize(
    ("stack", "precision"),
    [
        ("tf2.15", "fp16"),
        ("tf2.16", "fp16"),
        ("tf2.16", "bf16"),
        *(full(f"tf2.{minor}", "fp16") for minor in (1, 3, 4, 7, 11)),
        full(NEWEST, "fp16"),
        full(NEWEST, "bf16"),
    ],
)
def test_the_standard_benchmark_trains_in_the_precision_asked_for(real, stack, precision):
    found = real.json("run", stack, "--precision", precision, "--rounds", 1, *CPU)
    assert [result["workload"] for result in found["results"][::2]] == list(BUILT_IN)
    for result in found["results"]:
        assert result["failure"] is None
        assert result["dtype"] == DTYPES[result["precision"]]
        assert (result["device"], result["loss_finite"], result["xla"]) == ("cpu", True, False)
        assert result["loaded"]["framework"] == found["stacks"][0]["version"]
    assert any("nothing about CUDA" in note for note in found["notes"])


@pytest.mark.parametrize("stack", ["tf2.16", *map(full, ("tf2.1", "tf2.4", "tf2.15", NEWEST))])
def test_both_forms_of_workload_file_run(real, stack):
    files = ["synthetic.py", "own_data.py", "stays_fp32.py"]
    options = [word for name in files for word in ("--workload", WORKLOADS / name)]
    found = real.json("run", stack, *options, "--rounds", 1, *CPU)
    half = [result for result in found["results"] if result["precision"] == "fp16"]
    assert [(r["failure"], r["loss_finite"]) for r in half] == [(None, True)] * 3
    assert [result["dtype"] for result in half] == ["float16", "float16", "float32"]
    assert any("computed in float32 when asked for fp16" in note for note in found["notes"])


@pytest.mark.parametrize(("first", "last"), [("tf2.15", "tf2.16"), full("tf2.14", "tf2.17")])
def test_the_fix_to_dense_in_fp16_is_found_at_2_16(real, first, last):
    ends = ("--from", first, "--to", last)
    found = real.json("bisect", *ends, "--find", "fix", "--workload", "dense", "--no-causes", *CPU)
    assert found["verdict"] == "fix"
    assert ("faster", "dense", "2.16.2") in upgrades(found)
    assert found["findings"][0]["precision_specific"]


@pytest.mark.full
@needs_onednn
def test_the_slowdown_of_norm_in_bf16_is_found_at_2_16(real):
    found = real.json("bisect", "--from", "tf2.14", "--to", "tf2.17", "--precision", "bf16", *CPU)
    (finding,) = [f for f in found["findings"] if f["workload"] == "norm"]
    assert (finding["kind"], finding["after"]["version"]) == ("slower", "2.16.1")
    (cause,) = finding["causes"]
    assert (cause["component"], "keras" in cause["with"]) == ("tensorflow", True)
    # Whether six rounds can clear it depends on noise. That it undoes most of the change does not.
    (legacy,) = [remedy for remedy in finding["remedies"] if remedy["what"] == "Legacy Keras"]
    assert legacy["ratio"] < finding["ratio"] ** 0.5


@pytest.mark.full
def test_legacy_keras_undoes_what_keras_3_brought(real):
    ends = ("--from", "tf2.15.1", "--to", "tf2.16.1")
    workload = ("--workload", WORKLOADS / "slow_in_keras_3.py")
    (finding,) = real.json("bisect", *ends, *workload, *CPU)["findings"]
    assert causes(finding) == [("tensorflow", "2.15.1", "2.16.1")]
    (legacy,) = [remedy for remedy in finding["remedies"] if remedy["what"] == "Legacy Keras"]
    assert legacy["ratio"] < finding["ratio"] ** 0.5


@pytest.mark.full
def test_the_fix_to_dense_comes_with_tensorflow_2_16_1(real):
    ends = ("--from", "tf2.15.1", "--to", "tf2.16.2")
    (finding,) = real.json("bisect", *ends, "--find", "fix", "--workload", DENSE, *CPU)["findings"]
    assert finding["precision_specific"]
    assert finding["ops"]["ops"][0]["name"] == "MatMul"
    assert causes(finding) == [("tensorflow", "2.15.1", "2.16.1")]


@pytest.mark.full
def test_dense_has_no_regression_from_2_9_to_2_14(real):
    found = real.json("bisect", "--from", "tf2.9", "--to", "tf2.14", "--workload", DENSE, *CPU)
    assert (found["verdict"], len(found["stacks"])) == ("none", 6)


@pytest.mark.full
def test_keras_3_6_alone_breaks_bilinear_upsampling_in_bf16(real):
    ends = ("--from", "tf2.16.2,keras=3.4.1", "--to", "tf2.17.1,keras=3.6.0")
    workload = ("--workload", WORKLOADS / "resize.py", "--precision", "bf16")
    (finding,) = real.json("bisect", *ends, *workload, *CPU)["findings"]
    assert finding["failure"]["reason"].startswith("ValueError")
    assert causes(finding) == [("keras", "3.5.0", "3.6.0")]
    running = {r["stack"]["packages"]["keras"]: r for r in finding["remedies"] if not r["failure"]}
    assert running["3.5.0"]["works"]
    # On some processors 3.7.0 runs, but is slower.
    assert running["3.7.0"]["ratio"] < 1.25 or not running["3.7.0"]["works"]


@pytest.mark.full
def test_numpy_2_alone_breaks_the_import_of_2_10(real):
    found = real.json(
        "bisect", "--from", "tf2.10.1@2024-06-01", "--to", "tf2.10.1@2024-07-01", *CPU
    )
    assert [causes(finding) for finding in found["findings"]] == [
        [("numpy", "1.26.4", "2.0.0")]
    ] * 6


def test_keras_own_progress_bar_gives_the_step_time(real):
    real.write("fit.py", FIT)
    found = real.json(
        "run",
        "tf2.15",
        "tf2.16",
        "--rounds",
        1,
        "--extract",
        "keras",
        *CPU,
        "--",
        "python",
        "fit.py",
    )
    assert [result["seconds"] > 0.09 for result in found["results"]] == [True, True]


@pytest.mark.full
def test_one_bad_release_between_good_ends_is_found(real):
    workload = ("--workload", WORKLOADS / "slow_in_2_11.py")
    found = real.json("bisect", "--from", "tf2.9", "--to", "tf2.14", *workload, *CPU)
    assert upgrades(found) == [("slower", "slow_in_2_11.py", "2.11.0")]
    (finding,) = found["findings"]
    assert (finding["precision_specific"], finding["until"]["version"]) == (True, "2.12.1")
    assert found["last_good"]["version"] == "2.10.1"
    assert causes(finding) == [("tensorflow", "2.10.1", "2.11.0")]


def test_a_broken_import_is_a_finding_with_its_reason(real):
    real.write("broken.py", "def make_step(precision):\n    return int\n")
    ends = ("--from", "tf2.16", "--to", "tf2.16,TF_USE_LEGACY_KERAS=1")  # without tf-keras
    (finding,) = real.json("bisect", *ends, "--workload", "broken.py", *CPU)["findings"]
    assert (finding["kind"], finding["failure"]["kind"]) == ("fails", "import")
    assert "ImportError" in finding["failure"]["reason"]
    assert causes(finding) == [("TF_USE_LEGACY_KERAS", None, "1")]


@pytest.mark.full
def test_the_users_pins_on_the_framework_give_way(real):
    real.write("r.txt", "tensorflow-gpu==2.9.1\nkeras==2.9.0\ntensorflow-text==2.9.0\ntqdm\n")
    done = real("build", "tf2.15", "-r", "r.txt", "--json", *CPU)
    packages = json.loads(done.stdout)["stacks"][0]["packages"]
    assert [packages[name] for name in ("tensorflow", "keras", "tensorflow-text", "tqdm")] == [
        "2.15.1",
        "2.15.0",
        "2.15.0",
        "4.66.2",
    ]
    assert done.stderr.count("gives way") == 3


@pytest.mark.full
def test_an_index_without_dates_gives_the_same_packages(real):
    dated = real.json("build", "tf2.15", *CPU)["stacks"]
    upstream = Index(package_indexes())
    with LocalIndex() as undated:
        undated.has_dates = False
        undated.upstream = lambda name: [
            {"filename": file.filename, "url": file.url, "hashes": {"sha256": file.sha256}}
            for file in upstream.files(name)
            if file.url.startswith("http") and not file.yanked
        ]
        real.use_index(undated.url)
        assert real.json("build", "tf2.15", "--refresh", *CPU)["stacks"] == dated
        assert ("GET", "/simple/numpy/") in undated.requests


@pytest.mark.parametrize(
    "stack", ["tf2.16.1", *map(full, ["tf2.4", "tf2.9", "tf2.12", "tf2.14", NEWEST])]
)
def test_tensorflow_registers_the_gpu_with_the_stacks_own_cuda(real, standins, stack):
    driver = f"{standins['cuda']}:{standins['nvml']}"
    found = real.json("build", stack, "--device", "gpu", LD_LIBRARY_PATH=driver)
    (locked,), (build,) = found["stacks"], found["builds"]
    assert build["loaded"]["gpu"] == "Stand-in A100"
    assert versions.matches(build["loaded"]["cuda"], locked["cuda"])
    assert versions.matches(build["loaded"]["cudnn"], locked["cudnn"])
    assert build["loaded"]["foreign"] == []
    assert build["ptxas"]
    assert Path(build["libdevice"]).stat().st_size
    # A login node has no GPU, and builds for one all the same.
    hidden = real.json("build", stack, "--device", "gpu", CUDA_VISIBLE_DEVICES="")["builds"][0]
    assert (hidden["loaded"]["gpu"], hidden["loaded"]["cudnn"]) == (None, build["loaded"]["cudnn"])


def test_a_stack_that_cannot_use_the_gpu_is_never_a_quiet_cpu_run(real, standins):
    without_cuda = Path(real.json("build", "tf2.15", *CPU)["builds"][0]["python"]).parent.parent
    found = real.json("run", without_cuda, code=4, LD_LIBRARY_PATH=standins["cuda"])
    assert (found["device"], found["stacks"][0]["version"]) == ("gpu", "2.15.1")
    assert {result["failure"]["kind"] for result in found["results"]} == {"cpu-fallback"}
    assert "Could not load dynamic library 'libcu" in found["results"][0]["failure"]["reason"]


@pytest.mark.full
@pytest.mark.parametrize("stack", ["tf1.15", "tf2.0", "tf2.6.1", "tf2.7.2", "tf-nightly"])
def test_the_oldest_the_newest_and_the_awkward_releases_import(real, stack):
    assert real.json("build", stack, *CPU)["builds"][0]["loaded"]["framework"]


MIXED_FIT = """
import numpy as np
{imports}
keras.mixed_precision.set_global_policy("mixed_float16")
model = keras.Sequential([keras.layers.Dense(8), keras.layers.Dense(1, dtype="float32")])
model.compile("sgd", "mse")
saver = keras.callbacks.ModelCheckpoint("epoch.weights.h5", save_weights_only=True)
model.fit(np.ones((320, 64)) / 99, np.ones(320), epochs=4, validation_split=0.2, callbacks=[saver])
model.save("late.h5")
"""


@pytest.mark.parametrize(
    ("stack", "imports"),
    [
        ("tf2.16", "import keras"),
        *(full(f"tf2.{minor}", "from tensorflow import keras") for minor in (4, 9, 15)),
        *(
            full(f"tf2.{minor}", "import keras, tensorflow; keras = tensorflow.keras")
            for minor in (9, 15)
        ),
        full("tf2.16,tf-keras=2.16.0", "import tf_keras as keras"),
        full(NEWEST, "import keras"),
    ],
)
def test_a_mixed_fit_is_measured_with_its_control_and_saves_nothing(real, stack, imports):
    real.write("train.py", MIXED_FIT.format(imports=imports))
    options = ("--workload", "train.py", "--precision", "fp16", "--rounds", 1)
    found = real.json("run", stack, *options, *CPU)
    assert [result["dtype"] for result in found["results"]] == ["float32", "float16"]
    assert [result["xla"] for result in found["results"]] == [False, False]
    assert "train.py ends after 32 steps." in found["notes"]
    assert [path.name for path in real.folder.iterdir()] == ["train.py"]
