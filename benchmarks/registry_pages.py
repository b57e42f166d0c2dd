"""The pages of the server that `registry.py` has filled: a first load, and the loads after it."""

import statistics
import time
from collections.abc import Callable

import requests

from envmatrix.registry.client import RegistryClient

FIRST_LOADS = 5
LATER_LOADS = 20  # after each first one


def run_document(number: int, stacks: int, workloads: int) -> dict:
    """A run of each workload in each stack, in two precisions. Each `number` gives another run."""
    names = [f"tf2.{minor}.0" for minor in range(stacks)]
    results = []
    for position, name in enumerate(names):
        for workload in range(workloads):
            seconds = 0.01 * (1 + position / 10)
            case = {"stack": name, "workload": f"workload{workload}", "rounds": 5}
            gain = {"speedup": 2, "speedup_interval": [1.9, 2.1]}
            results.append(case | {"precision": "fp32"} | timed(2 * seconds))
            results.append(case | {"precision": "fp16"} | timed(seconds) | gain)
    return {
        "format": 1,
        "run": f"run-{number}",
        "command": f"run {' '.join(names)}",
        "answer": f"Measured {stacks} stacks.",
        "host": {"cpu": "CPU", "cores": 2, "kernel": "6.1", "libc": "2.36", "gpu": "GPU 0"},
        "precision": "fp16",
        "stacks": [{"name": n, "framework": "tensorflow", "version": n[2:]} for n in names],
        "results": results,
    }


def timed(seconds: float) -> dict:
    return {"seconds": seconds, "interval": [seconds * 0.97, seconds * 1.03]}


def pages(client: RegistryClient, address: str, token: str) -> None:
    """Before each first load a run is pushed, so that the server can have kept nothing."""
    session = requests.Session()
    session.headers["Authorization"] = f"Bearer {token}"
    numbers = iter(range(10**6))

    def load(path: str) -> float:
        started = time.perf_counter()
        session.get(address + path).raise_for_status()
        return (time.perf_counter() - started) * 1000

    def new_run(stacks: int = 1, workloads: int = 1) -> str:
        pushed = client.add_run("group0", run_document(next(numbers), stacks, workloads))
        return f"/runs/{pushed.id}"

    def after_a_change(path: str) -> Callable[[], str]:
        def prepare() -> str:
            new_run()
            return path

        return prepare

    for label, prepare in {
        "a run of 6 stacks and 6 workloads": lambda: new_run(6, 6),
        "a run of 40 stacks and 16 workloads": lambda: new_run(40, 16),
        "the first page": after_a_change("/"),
        "the grid": after_a_change("/grid"),
        "a version's page": after_a_change("/stacks/group0/stack0"),
    }.items():
        first = []
        later = []
        for _ in range(FIRST_LOADS):
            path = prepare()
            first.append(load(path))
            later += [load(path) for _ in range(LATER_LOADS)]
        usual = statistics.median(first)
        again = statistics.quantiles(later, n=20)[-1]
        print(f"{label}: {usual:.0f} ms at first, then {again:.1f} ms, or {again / usual:.2f}x")
