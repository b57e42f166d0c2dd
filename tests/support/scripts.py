"""Scripts of a made-up framework, whose steps take the time that they say they do."""

_FRAMEWORK = """
import os, time
from envmatrix_probe.framework import FrameworkAdapter, Usage
from envmatrix_probe.scripts import saving, steps

now = 0.0
time.perf_counter = lambda: now
STACK = os.environ.get("MY_STACK")
DTYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}
own_precision = "fp32"

def precision():
    return steps.observer.settings.precision or own_precision

class Loop(steps.Loop):
    adapter = FrameworkAdapter("cpu")

    def usage(self, loss):
        return Usage(dtype=DTYPES[precision()])

_training = Loop("toy", "toy optimizer")
_calls = Loop("toy", "toy model")

def spend(seconds):
    global now
    now += seconds * (1 + os.getpid() % 7 / 1000)

def update(seconds=0.01, loss=1.0, optimizer=None, count=1):
    spend(seconds)
    _training.end_step(loss, updater=optimizer, count=count)

def predict(seconds=0.01):
    spend(seconds)
    _calls.end_call(0.5)

def will_take(steps):
    _training.length = steps

def new_model():
    _training.phase += 1

def distribute():
    steps.observer.needs_all_devices()

def save(path):
    os.close(os.open(path, os.O_CREAT))

saving.guard(__import__("sys").modules[__name__], "save")

def note(*words):
    line = " ".join(map(str, words)) + "\\n"
    os.write(os.open("notes", os.O_CREAT | os.O_APPEND | os.O_WRONLY), line.encode())
"""


MIXED = """
toy.own_precision = "fp16"
while True:
    toy.update(0.01 if toy.precision() == "fp16" and not os.environ.get("AMISS") else 0.02)
"""


def write(cli, body, name="train.py"):
    """A script that may use the framework as `toy`. Returns the words that name it."""
    cli.write("toy.py", _FRAMEWORK)
    cli.write(name, f"import os, sys, time\nimport toy\n{body}\n")
    return "--workload", name
