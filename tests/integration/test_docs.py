"""Every `sh` and API block in the docs runs on real stacks, and the GPU trial reports."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.docs import PAGES, blocks
from support.paths import ROOT

MODEL = """
import tensorflow as tf
def model():
    return tf.keras.Sequential([tf.keras.Input([64]), tf.keras.layers.Dense(64)])
"""
# The README's user: something in Keras 3.3 makes their model slow in fp16.
SLOWED = """
import time, keras, numpy
keras.mixed_precision.set_global_policy("mixed_float16")
model = keras.Sequential([keras.layers.Dense(1)])
model.compile("sgd", "mse")
is_hit = model.layers[0].compute_dtype == "float16" and keras.__version__.startswith("3.3.")
pause = keras.callbacks.LambdaCallback(
    on_train_batch_begin=lambda *_: time.sleep(0.005 + 0.02 * is_hit)
)
model.fit(numpy.ones((9999, 1)), numpy.ones(9999), batch_size=1, epochs=9, callbacks=[pause])
"""
TRAIN = """
import time, numpy, tensorflow as tf
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
for _ in range(20):
    print("100 images/s")
model.fit(numpy.ones((9999, 1)), numpy.ones(9999), batch_size=1, epochs=9)
"""


@pytest.mark.full
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name
)
def test_the_blocks_of_a_page_run(real, request, page):
    script = "".join(blocks(page, "sh"))
    # "The last run" must be this test's own, so the others share only its cache.
    shared, real.home = real.home, real.folder / "home"
    real.share_cache(shared)
    (lab := real.folder / "lab").mkdir()
    real.environ |= {"ENVMATRIX_HOME": str(real.home), "CUDA_VISIBLE_DEVICES": "", "LAB": str(lab)}
    real.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    real.write("model.py", MODEL)
    real.write("train.py", SLOWED if page.name == "README.md" else TRAIN)
    real.write(
        "job.out", "W tensorflow/compiler/tf2tensorrt: TF-TRT Warning: Could not find TensorRT"
    )
    real.write("old-freeze.txt", "keras==3.2.1\ntensorflow==2.16.1\n")
    shutil.copytree(ROOT / "docs" / "examples", real.folder / "docs" / "examples")
    if "current" in script:
        python = real.json("build", "tf2.16.1,keras=3.3.3")["builds"][0]["python"]
        real.environ["VIRTUAL_ENV"] = str(Path(python).parent.parent)
        real.environ["PATH"] = f"{Path(python).parent}:{real.environ['PATH']}"
    if "--backend docker" in script:
        host = request.getfixturevalue("engine").host
        real.environ |= {"DOCKER_HOST": host, "ENVMATRIX_BASE": "base:test"}
    if "--executor slurm" in script:
        real.environ |= request.getfixturevalue("cluster").variables
    if "registry login" not in script:
        real.environ["ENVMATRIX_REGISTRY"] = str(lab)
    programs = [["bash", "-ec", script]]
    programs += [[sys.executable, "-c", c] for c in blocks(page, "python") if "envmatrix." in c]
    for program in programs:
        done = subprocess.run(
            program, cwd=real.folder, env=real.environ, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
    if page.name == "README.md":
        assert "because of keras 3.3.0" in (real.folder / "report.html").read_text()
        assert "keras-3.2.1" in (real.folder / "envmatrix.lock").read_text()
    shutil.rmtree(real.folder)
