"""Workloads that set their worker's clock, so that no result depends on a quiet machine."""

_HEAD = """
import os, signal, subprocess, sys, time
if not hasattr(time, "now"):
    time.now = 0.0
    time.perf_counter = lambda: time.now
STACK = os.environ.get("MY_STACK")

def spend(seconds):
    time.now += seconds * (1 + os.getpid() % 7 / 1000)

def note(*words):
    with open("notes", "a") as file:
        print(*words, file=file)

def make_step(precision):
    def step():
        spend(0.01)
        return body(precision)
    return step

def body(precision):
"""


def source(body):
    """A workload whose step takes 10 ms, and then runs `body`."""
    return _HEAD + "".join(f"    {line}\n" for line in body.splitlines())


def notes(cli):
    path = cli.folder / "notes"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []
