"""Runs inside a stack: each loop of a module under the probe's hooks, and prints what they told.

Usage: recorder.py LAUNCH_PY MODULE LOOP[:PRECISION]...
"""

import importlib
import json
import os
import runpy
import sys
import traceback

load = runpy.run_path(sys.argv[1])["load"]
steps = load("scripts.steps")


class Recorder(steps.Observer):
    wants_calls = True

    def __init__(self, precision):
        self.settings = steps.Settings(precision=precision or None)
        self.told = {"counts": [], "losses": [], "calls": 0}

    def step_ended(self, loop, loss, count):
        if not self.told["counts"]:
            self.describe(loop, loss)
        self.wants_calls = False
        self.told["counts"].append(count)
        self.told["losses"].append(loop.adapter.number(loss))

    def call_ended(self, loop, output):
        self.describe(loop, output)
        self.told["calls"] += 1

    def describe(self, loop, loss):
        loop.wait(loss)
        self.told.update(loop.usage(loss)._asdict(), kind=loop.kind)


def record(module, name):
    loop, _, precision = name.partition(":")
    recorder = Recorder(precision)
    if precision != "unwatched":
        load("scripts.frameworks").observe(recorder)
    try:
        recorder.told["returned"] = getattr(module, loop)()
    except Exception:
        recorder.told["error"] = traceback.format_exc()
    print("told", json.dumps([name, recorder.told]), flush=True)


def main():
    module = importlib.import_module(sys.argv[2])
    for name in sys.argv[3:]:
        if not os.fork():  # each loop gets fresh hooks, without another import of the framework
            record(module, name)
            os._exit(0)
        os.wait()


if __name__ == "__main__":
    main()
