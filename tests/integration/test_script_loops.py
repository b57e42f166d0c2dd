"""What the hooks for each framework tell of each way to write a loop, in real stacks."""

import json
from functools import cache

import pytest
from support.cli import Cli
from support.frameworks import CPU, full
from support.frameworks import NEWEST as NEWEST_TENSORFLOW
from support.paths import ROOT, TESTS

from envmatrix.stacks import catalogue

NEWEST = {name: name + catalogue.framework(name).releases[-1].version for name in ("torch", "jax")}
STEPS = 4  # as each of the loops takes

JAX_STACKS = ["jax0.5", full("jax0.4.23"), full(NEWEST["jax"])]
JAX_UPDATES = (
    "among_others",
    "with_metrics",
    "without_loss",
    "nested",
    "jitted_each_time",
    "as_a_method",
    "ahead_of_time",
    "traced_before",
    "eager",
    "mapped",
    "two_updates",
)
TORCH_STACKS = [full("torch1.12"), full(NEWEST["torch"])]
TORCH_UPDATES = (
    "plain",
    "third_party",
    "wrapped",
    "copied",
    "lbfgs",
    "two_optimizers",
    "accumulating",
    "by_hand",
)
COMPILED = ("compiled_model", "compiled_layers", "compiled_step", "compiled_optimizer")


@pytest.fixture(scope="module")
def told(online, real_home, tmp_path_factory):
    """Gives what was told of each of some loops, which are written as NAME or NAME:PRECISION."""
    cli = Cli(real_home, tmp_path_factory.mktemp("loops"))
    recorder = ("python", "-B", TESTS / "support/loops/recorder.py")

    @cache
    def run(stack, module, *loops, packages=()):
        launch = ROOT / "envmatrix/probe/launch.py"
        added = [f"--with={package}" for package in packages]
        output = cli("exec", stack, *added, *CPU, "--", *recorder, launch, module, *loops)
        assert "envmatrix could not" not in output.stderr
        lines = (line[5:] for line in output.stdout.splitlines() if line.startswith("told "))
        found = dict(map(json.loads, lines))
        assert {name: one["error"] for name, one in found.items() if "error" in one} == {}
        assert list(found) == list(loops)
        return found

    return run


def assert_each_step_has_its_loss(found):
    for name, one in found.items():
        assert one["counts"] == [1] * STEPS, name
        expected = [loss and pytest.approx(loss, rel=1e-5) for loss in one["returned"]]
        assert one["losses"] == expected, name
        assert one["device"] == "cpu", name


@pytest.mark.parametrize("stack", JAX_STACKS)
def test_each_jax_update_is_a_step_and_no_other_function_is(told, stack):
    found = told(stack, "jax_loops", *JAX_UPDATES)
    assert_each_step_has_its_loss(found)
    assert {one["dtype"] for one in found.values()} == {"float32"}


@pytest.mark.parametrize("stack", JAX_STACKS)
def test_jax_tells_of_its_dtype_of_each_update_in_a_scan_and_of_predictions(told, stack):
    found = told(stack, "jax_loops", "in_bf16", "scanned", "scanned_without_jit", "predicting")
    assert found["in_bf16"]["dtype"] == "bfloat16"
    assert found["scanned"]["counts"] == [5] * STEPS
    assert found["scanned"]["losses"] == pytest.approx(found["scanned"]["returned"], rel=1e-5)
    assert found["scanned_without_jit"]["counts"] == [5] * STEPS
    assert found["predicting"]["counts"] == []
    assert found["predicting"]["calls"] == STEPS


@pytest.mark.full
@pytest.mark.parametrize("release", ["jax0.5", NEWEST["jax"]])
def test_the_updates_of_flax_and_equinox_are_steps(told, release):
    loops = ("with_linen", "with_nnx", "with_equinox")
    found = told(release, "jax_libraries", *loops, packages=("flax", "optax", "equinox"))
    assert_each_step_has_its_loss(found)


@pytest.mark.parametrize("stack", TORCH_STACKS)
def test_each_pytorch_update_is_one_step(told, stack):
    found = told(stack, "torch_loops", *TORCH_UPDATES)
    assert_each_step_has_its_loss(found)
    assert {one["dtype"] for one in found.values()} == {"float32"}


@pytest.mark.full
def test_a_model_in_torchscript_is_followed_too(told):
    found = told("torch1.12", "torch_loops", "scripted", "scripted:bf16")
    assert_each_step_has_its_loss(found)
    assert [one["dtype"] for one in found.values()] == ["float32", "bfloat16"]


@pytest.mark.full
def test_the_layers_that_a_checkpoint_calls_again_keep_the_imposed_precision(told):
    assert_each_step_has_its_loss(told(NEWEST["torch"], "torch_loops", "checkpointed:bf16"))


@pytest.mark.full
def test_a_fused_optimizer_and_a_step_that_the_scaler_skips_are_steps(told):
    found = told(NEWEST["torch"], "torch_loops", "fused", "skipping", "skipping:fp32")
    assert_each_step_has_its_loss(found)
    assert found["skipping"]["dtype"] == "float16"
    assert found["skipping:fp32"]["dtype"] == "float32"


@pytest.mark.parametrize("stack", TORCH_STACKS)
def test_a_precision_is_imposed_on_pytorch_where_it_can_be(told, stack):
    expected = {
        "autocast": "bfloat16",
        "autocast:fp32": "float32",
        "cast": "bfloat16",
        "cast:fp32": "float32",
        "made_in_half:fp32": "bfloat16",
        "to_numpy:bf16": "bfloat16",
    }
    found = told(stack, "torch_loops", *expected)
    assert_each_step_has_its_loss(found)
    assert {name: one["dtype"] for name, one in found.items()} == expected


@pytest.mark.parametrize("stack", TORCH_STACKS)
def test_only_the_outermost_calls_of_a_pytorch_model_are_told_of(told, stack):
    found = told(stack, "torch_loops", "predicting", "predicting:bf16")
    assert [one["calls"] for one in found.values()] == [STEPS, STEPS]
    assert [one["dtype"] for one in found.values()] == ["float32", "bfloat16"]


@pytest.mark.full
@pytest.mark.parametrize("stack", ["torch2.3", NEWEST["torch"]])
@pytest.mark.parametrize("loop", COMPILED)
def test_watching_changes_no_graph_of_torch_compile(told, stack, loop):
    found = told(stack, "torch_loops", loop, f"{loop}:fp32", f"{loop}:unwatched")
    *watched, unwatched = found.values()
    assert unwatched["returned"]
    for one in watched:
        assert one["returned"] == unwatched["returned"]
        assert one["counts"] == [1] * STEPS
        assert None not in one["losses"]


@pytest.mark.full
def test_watching_changes_no_graph_that_lightning_compiles(told):
    loops = ("compiled", "compiled:bf16", "compiled:unwatched")
    found = told(NEWEST["torch"], "lightning_loops", *loops, packages=("lightning",))
    watched, mixed, unwatched = found.values()
    assert watched["returned"] == unwatched["returned"]
    assert watched["counts"] == [1] * STEPS
    assert watched["losses"] == pytest.approx([1.0] * STEPS)
    assert (watched["dtype"], mixed["dtype"]) == ("float32", "bfloat16")


@pytest.mark.full
def test_a_precision_is_imposed_on_compiled_code(told):
    loops = ("compiled_autocast", "compiled_autocast:fp32", "compiled_predicting:bf16")
    own, control, predicting = told(NEWEST["torch"], "torch_loops", *loops).values()
    assert (own["dtype"], own["returned"]) == ("bfloat16", "torch.bfloat16")
    assert (control["dtype"], control["returned"]) == ("float32", "torch.float32")
    assert (predicting["dtype"], predicting["calls"]) == ("bfloat16", STEPS)


# Keras and TensorFlow. Each of their loops takes six steps.

TENSORFLOW_STACKS = [
    *(full(f"tf2.{minor}") for minor in (4, 9, 12, 15, 16)),
    full(NEWEST_TENSORFLOW),
]
KERAS_UPDATES = ("fit", "fit_eagerly", "fit_twice", "train_on_batch")
KERAS_CALLS = ("predict", "predict_on_batch", "call")
KERAS_DTYPES = {
    "fit_mixed": "float16",
    "fit_mixed:fp32": "float32",
    "fit_mixed:bf16": "bfloat16",
    "fit_mixed_layers:fp32": "float32",
    "fit_after_clearing:fp16": "float16",
}
KERAS_LOOPS = (
    *KERAS_UPDATES,
    *KERAS_CALLS,
    *KERAS_DTYPES,
    "fit_in_executions",
    "fit_with_checkpoints",
)
TAPE_UPDATES = (
    "eager",
    "traced",
    "jit_compiled",
    "nested",
    "evaluated_by_a_flag",
    "two_optimizers",
    "two_functions",
    "by_hand",
    "by_hand_traced",
    "by_hand_in_one_line",
    "distributed_fit",
    "distributed_eager",
    "distributed_traced",
    "eager:fp16",
    "traced:fp16",
)
TENSORFLOW_LOOPS = (*KERAS_LOOPS, *TAPE_UPDATES, "accumulated", "call_traced")


def assert_keras_is_followed(found):
    for name in KERAS_UPDATES:
        assert found[name]["counts"] == [1] * 6, name
        assert None not in found[name]["losses"], name
        assert found[name]["dtype"] == "float32", name
    for name in KERAS_CALLS:
        assert (found[name]["calls"], found[name]["counts"]) == (6, []), name
    assert {name: found[name]["dtype"] for name in KERAS_DTYPES} == KERAS_DTYPES
    assert found["fit_in_executions"]["counts"] == [3, 3]
    assert found["fit_with_checkpoints"]["returned"] == []


@pytest.mark.parametrize("stack", TENSORFLOW_STACKS)
def test_keras_is_followed_on_tensorflow(told, stack):
    assert_keras_is_followed(told(stack, "tensorflow_loops", *TENSORFLOW_LOOPS))


@pytest.mark.full
@pytest.mark.parametrize(
    ("stack", "module"),
    [
        ("jax0.5,keras=3.8.0,KERAS_BACKEND=jax", "keras_loops"),
        (f"{NEWEST['torch']},keras=3.16.0,KERAS_BACKEND=torch", "keras_loops"),
        ("tf2.16,tf-keras=2.16.0,TF_USE_LEGACY_KERAS=1", "keras_loops"),
    ],
)
def test_any_other_keras_is_followed(told, stack, module):
    assert_keras_is_followed(told(stack, module, *KERAS_LOOPS))


@pytest.mark.parametrize("stack", TENSORFLOW_STACKS)
def test_each_update_of_a_tensorflow_loop_is_one_step(told, stack):
    found = told(stack, "tensorflow_loops", *TENSORFLOW_LOOPS)
    for name in TAPE_UPDATES:
        assert found[name]["counts"] == [1] * 6, name
        assert None not in found[name]["losses"], name
    assert found["accumulated"]["counts"] == [1] * 6
    assert (found["call_traced"]["calls"], found["call_traced"]["counts"]) == (6, [])
    assert found["jit_compiled"]["xla"] is True
    assert found["traced"]["xla"] is False
    assert (found["eager:fp16"]["dtype"], found["traced:fp16"]["dtype"]) == ("float16", "float16")
