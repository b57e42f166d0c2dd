"""What watching a script adds to its steps, and what it saves against reading a progress bar.

python benchmarks/watching.py [steps|bisect]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from overhead import ENVMATRIX

STACK = "tf2.16"
PAIRS = 3

# Most of a step is a wait of fixed length, so that the machine's noise does not drown 2% of it.
HEAD = """
import time
import numpy as np
import tensorflow as tf

x = np.ones((8, 8), "float32")
model = tf.keras.Sequential([tf.keras.Input((8,)), tf.keras.layers.Dense(8)])
times = []

def work(*given, **named):
    times.append(time.perf_counter())
    while time.perf_counter() < times[-1] + 0.009:
        pass
    if len(times) == 400:
        print(np.median(np.diff(times[20:])))
        raise SystemExit

def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(x @ weight))
    weight.assign_sub(0.01 * tape.gradient(loss, weight))
    return loss

weight = tf.Variable(x)
"""
LOOPS = {
    "Keras fit": """
model.compile("sgd", "mse")
callback = tf.keras.callbacks.LambdaCallback(on_train_batch_begin=work)
model.fit(tf.data.Dataset.from_tensors((x, x)).repeat(), callbacks=[callback], verbose=0)
""",
    "tf.function": "step = tf.function(step)\nwhile True:\n    work()\n    step()\n",
    "eager": "while True:\n    work()\n    step()\n",
}
SLOW_TO_START = """
import time
import numpy as np
import tensorflow as tf

time.sleep(20)
x = np.random.rand(100_000, 256).astype("float32")
layers = [tf.keras.layers.Dense(width, "relu") for width in (512, 512, 256)]
model = tf.keras.Sequential([tf.keras.Input((256,)), *layers])
model.compile("sgd", "mse")
model.fit(x, x, batch_size=256, epochs=100)
"""


def output(folder: str, *words: str) -> str:
    done = subprocess.run([ENVMATRIX, *words], cwd=folder, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return done.stdout


def steps(folder: str) -> None:
    """The script's own median step when it runs bare, against the step that envmatrix reports."""
    for name, loop in LOOPS.items():
        Path(folder, "train.py").write_text(HEAD + loop)
        bare = []
        watched = []
        for _ in range(PAIRS):
            bare.append(float(output(folder, "exec", STACK, "--", "python", "train.py")))
            table = output(folder, "run", STACK, "--workload", "train.py", "--rounds=1", "--json")
            watched.append(json.loads(table)["results"][0]["seconds"])
        mine, theirs = (statistics.median(times) * 1000 for times in (watched, bare))
        print(f"{name}: {mine:.2f} ms watched, {theirs:.2f} ms bare ({mine / theirs - 1:+.1%})")


def bisect(folder: str) -> None:
    Path(folder, "train.py").write_text(SLOW_TO_START)
    ends = ("--from", f"{STACK},MY_STACK=a", "--to", f"{STACK},MY_STACK=b")
    took = {}
    for extract in ("steps", "keras"):
        started = time.perf_counter()
        command = ("--extract", extract, "--", "python", "train.py")
        result = json.loads(output(folder, "bisect", *ends, "--json", *command))
        took[extract] = time.perf_counter() - started
        print(f"{extract}: {took[extract]:.0f} s, {result['rounds']} rounds, {result['verdict']}")
    print(f"--extract steps is {took['keras'] / took['steps']:.1f}x as fast")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        output(scratch, "build", STACK, "--json")
        for part in (steps, bisect):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(scratch)
