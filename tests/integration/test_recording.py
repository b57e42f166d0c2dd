"""Recording a step in a real framework, and replaying each of its parts."""

import re
from contextlib import closing

import pytest
from support.frameworks import CPU, NEWEST, NEWEST_TORCH, full
from support.paths import BURIED

from envmatrix.analysis.reducing import fragments
from envmatrix.formats.reproducers import scripts
from envmatrix.formats.reproducers.layout import Preamble
from envmatrix.model.lock import Environment
from envmatrix.model.measurement import Case, RoundPlan, WorkerSpec, Workload
from envmatrix.rounds import reducing

OF_KERAS = {
    *("Conv2D", "BatchNormalization", "MaxPooling2D", "Embedding", "Bidirectional", "Add"),
    *("MultiHeadAttention", "LayerNormalization", "Dropout", "Dense", "Normalization"),
    *("resize", "MaxPool", "gather", "einsum", "erf", "softsign"),  # within the user's own
    *("SparseCategoricalCrossentropy", "Adam"),
}
OF_TORCH = {
    *("Conv2d", "BatchNorm2d", "ReLU", "MaxPool2d", "GroupNorm", "ConvTranspose2d", "Upsample"),
    *("Embedding", "GRU", "MultiheadAttention", "LayerNorm", "CrossEntropyLoss", "SGD"),
    *("interpolate", "cat", "einsum", "linear", "add"),
}


def environment_of(real, stack, **variables):
    python = real.json("build", stack, *CPU)["builds"][0]["python"]
    return Environment(
        python=python, device="cpu", cuda_cache="", managed=True, variables=(*variables.items(),)
    )


def recorded(environment, framework, workload, precision, folder):
    spec = WorkerSpec(
        stack=0,
        framework=framework,
        environment=environment,
        cases=(Case(workload.name, precision),),
        log=str(folder / "recording.log"),
        startup_timeout=300,
    )
    plan = RoundPlan(
        workers=(spec,),
        workloads=(workload,),
        gpu=None,
        threads=1,
        alone=True,
        timeout=300,
        folder=str(folder),
        seed=0,
    )
    recording = reducing.record(plan)
    assert "envmatrix could not" not in (folder / "recording.log").read_text()
    return recording


def scripts_of(recording):
    """The script of each call, of the update, and of each call with a sparse update."""
    mode = recording.mode
    parts = fragments.chains(recording, mode, 1) | fragments.updates(recording, mode)
    parts |= fragments.with_updates(recording, mode, only_sparse=True)
    preamble = Preamble(framework=recording.framework, device="cpu", keras=recording.keras)
    return {fragment: scripts.of_fragment(fragment, preamble) for fragment in parts}


def check_all_run(texts, environment, framework, folder):
    site = reducing.ScriptSite(
        environment=environment,
        framework=framework,
        gpu=None,
        threads=1,
        timeout=300,
        folder=folder,
        log=folder / "replays.log",
    )
    failures = []
    with closing(reducing.ReplayWorker(site)) as worker:
        for number, text in enumerate(texts):
            path = folder / f"script_{number}.py"
            path.write_text(text)
            if failure := worker.load(path):
                failures.append(f"{text}\n{failure.reason}")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(
    ("stack", "variables"),
    [
        ("tf2.15", {}),
        full("tf2.10", {}),
        full("tf2.16", {}),
        full("tf2.16,tf-keras=2.16", {"ZOO_TF_KERAS": "1"}),
        full(NEWEST, {}),
        full("torch2.3", {}),
        full(NEWEST_TORCH, {}),
    ],
)
def test_every_part_of_a_model_runs_by_itself_with_nothing_of_the_users(real, stack, variables):
    is_torch = stack.startswith("torch")
    framework = "torch" if is_torch else "tensorflow"
    path = BURIED / ("torch_zoo.py" if is_torch else "keras_zoo.py")
    environment = environment_of(real, stack, **variables)
    workload = Workload(path.name, str(path))
    recording = recorded(environment, framework, workload, "fp32", real.folder)
    texts = scripts_of(recording)

    assert re.findall(r"(?i).{0,30}(?:acme|1234).{0,30}", repr(recording)) == []
    assert (OF_TORCH if is_torch else OF_KERAS) - {part.culprit for part in texts} == set()
    assert recording.mode == ("eager" if is_torch else "graph")
    assert ("tf_keras" in (recording.keras or "")) == bool(variables)
    assert "Embedding" in {part.culprit for part in texts if part.update}
    check_all_run(texts.values(), environment, framework, real.folder)


@pytest.mark.full
@pytest.mark.parametrize(
    ("first", "second"), [("tf2.15", "tf2.16"), ("tf2.16", "tf2.15"), ("tf2.11", "tf2.10")]
)
def test_what_one_release_has_recorded_runs_in_another(real, first, second):
    """A layer reports settings that it was never given, and that another Keras may refuse."""
    workload = Workload("keras_zoo.py", str(BURIED / "keras_zoo.py"))
    recording = recorded(environment_of(real, first), "tensorflow", workload, "fp32", real.folder)
    texts = scripts_of(recording).values()
    check_all_run(texts, environment_of(real, second), "tensorflow", real.folder)


@pytest.mark.full
@pytest.mark.parametrize(
    ("stack", "name", "culprit"),
    [
        ("tf2.15", "attention", "Dense"),
        ("tf2.16", "depthwise", "DepthwiseConv2D"),
        ("tf2.16", "lstm", "LSTM"),
        ("tf2.16", "fit", "Dense"),
        ("torch2.3", "norm", "BatchNorm2d"),
        ("torch2.3", "transformer", "MultiheadAttention"),
    ],
)
def test_a_built_in_workload_is_recorded_in_its_precision(real, stack, name, culprit):
    framework = "torch" if stack.startswith("torch") else "tensorflow"
    environment = environment_of(real, stack)
    recording = recorded(environment, framework, Workload(name), "bf16", real.folder)
    texts = scripts_of(recording)

    assert any("bfloat16" in texts[part] for part in texts if part.culprit == culprit)
    check_all_run(texts.values(), environment, framework, real.folder)
