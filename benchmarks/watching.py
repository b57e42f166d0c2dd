"""What watching a script adds to its steps, and what it saves against reading a progress bar.

python benchmarks/watching.py [steps|bisect]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from overhead import ENVMATRIX

STACK = "tf2.16"
PAIRS = 3

# The hooks run on the script's own thread, so its CPU time shows them even on a busy machine.
THREE_LOOPS = """
import os, time
import numpy as np
import tensorflow as tf

results = os.open("results", os.O_CREAT | os.O_WRONLY | os.O_TRUNC)
x = np.ones((8, 8), "float32")
weight = tf.Variable(x)
times = []

def work(*given, **named):
    times.append(time.thread_time())
    while time.thread_time() < times[-1] + 0.009:
        pass

def report(name):
    os.write(results, f"{name}: {np.median(np.diff(times[20:]))}\\n".encode())
    times.clear()

def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(x @ weight))
    weight.assign_sub(0.001 * tape.gradient(loss, weight))
    return loss

model = tf.keras.Sequential([tf.keras.Input((8,)), tf.keras.layers.Dense(8)])
model.compile("sgd", "mse")
callback = tf.keras.callbacks.LambdaCallback(on_train_batch_begin=work)
model.fit(tf.data.Dataset.from_tensors((x, x)).repeat(200), callbacks=[callback], verbose=0)
report("Keras fit")
for name, function in (("tf.function", tf.function(step)), ("eager", step)):
    for _ in range(200):
        work()
        function()
    report(name)
"""
SLOW_TO_START = """
import time
import numpy as np
import tensorflow as tf

time.sleep(20)
x = np.ones((100_000, 8), "float32")
model = tf.keras.Sequential([tf.keras.Input((8,)), tf.keras.layers.Dense(8)])
model.compile("sgd", "mse")
work = tf.keras.callbacks.LambdaCallback(on_train_batch_begin=lambda *_, **__: time.sleep(0.009))
model.fit(x, x, epochs=100, callbacks=[work])
"""


def output(folder: str, *words: str) -> str:
    done = subprocess.run([ENVMATRIX, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode and not done.stdout:
        sys.exit(done.stderr)
    return done.stdout


def steps(folder: str) -> None:
    """The script times its own steps, when it runs bare and when it is watched."""
    Path(folder, "train.py").write_text(THREE_LOOPS)
    commands = {
        "bare": ("exec", STACK, "--", "python", "train.py"),
        "watched": ("run", STACK, "--workload", "train.py", "--rounds=1", "--steps=999"),
    }
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(PAIRS):
        for way, words in commands.items():
            output(folder, *words)
            for line in Path(folder, "results").read_text().splitlines():
                loop, _, seconds = line.partition(": ")
                times[loop][way].append(float(seconds) * 1000)
    for loop, own in times.items():
        watched = statistics.median(own["watched"])
        bare = statistics.median(own["bare"])
        print(f"{loop}: {watched:.2f} ms watched, {bare:.2f} ms bare ({watched / bare - 1:+.1%})")


def bisect(folder: str) -> None:
    Path(folder, "train.py").write_text(SLOW_TO_START)
    ends = ("--from", f"{STACK},MY_STACK=a", "--to", f"{STACK},MY_STACK=b")
    took = {}
    for extract in ("steps", "keras"):
        started = time.perf_counter()
        command = ("--extract", extract, "--", "python", "train.py")
        result = json.loads(output(folder, "bisect", *ends, "--json", *command))
        took[extract] = time.perf_counter() - started
        print(
            f"{extract}: {took[extract]:.0f} s, {result['rounds']} rounds, {result['verdict']}",
            flush=True,
        )
    print(f"--extract steps is {took['keras'] / took['steps']:.1f}x as fast")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        output(scratch, "build", STACK, "--json")
        for part in (steps, bisect):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(scratch)
