"""The legacy optimizers of TensorFlow 2.11 to 2.15, as a remedy that is imposed from outside."""

import pytest
from support.frameworks import CPU, full
from support.paths import WORKLOADS

# It fails unless each way of naming an optimizer gives a legacy one.
ALL_ARE_LEGACY = """
import keras, tensorflow as tf
from tensorflow.keras.optimizers import Adam

model = keras.Sequential([keras.layers.Dense(1)])
made = [Adam(), tf.keras.optimizers.SGD(), keras.optimizers.RMSprop()]
for given in ({}, {"optimizer": "sgd"}):
    model.compile(loss="mse", **given)
    made.append(model.optimizer)
assert all(isinstance(each, tf.keras.optimizers.legacy.Optimizer) for each in made), made
"""
ENDINGS = {
    "workload": "def make_step(precision):\n    return int\n",
    "script": "model.fit(tf.ones((9999, 1)), tf.ones(9999), batch_size=1, epochs=99, verbose=0)\n",
    "command": "",
}


@pytest.mark.parametrize(
    ("stack", "form"),
    [
        ("tf2.15", "script"),
        *(full("tf2.15", form) for form in ("workload", "command")),
        *(full("tf2.11", form) for form in ENDINGS),
    ],
)
def test_every_optimizer_is_a_legacy_one_if_the_stack_asks_for_it(real, stack, form):
    real.write("train.py", ALL_ARE_LEGACY + ENDINGS[form])
    work = ("--", "python", "train.py") if form == "command" else ("--workload", "train.py")
    asked = f"{stack},ENVMATRIX_LEGACY_OPTIMIZERS=1"
    found = real.json("run", asked, "--rounds", 1, "--precision", "fp32", *CPU, *work)
    assert [result["failure"] for result in found["results"]] == [None]


@pytest.mark.full
def test_the_legacy_optimizer_undoes_what_2_11_did_to_sparse_updates(real):
    work = ("--workload", WORKLOADS / "sparse_updates.py", "--precision", "fp32")
    found = real.json("bisect", "--from", "tf2.10", "--to", "tf2.11", *work, *CPU)
    (finding,) = found["findings"]
    (legacy,) = [r for r in finding["remedies"] if r["what"] == "The legacy optimizer"]
    assert legacy["ratio"] < finding["ratio"] ** 0.5
    assert "tf.keras.optimizers.legacy" in legacy["edit"]
    assert "ENVMATRIX" not in legacy["stack"]["name"]
