"""Planning a large matrix, a simulated cluster, and two real nodes against one.

python benchmarks/cluster.py [PARTITION with two idle nodes]
"""

import heapq
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from overhead import ENVMATRIX, seconds

from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.timings import rounds_wanted
from envmatrix.executors.slurm.allotment import allot
from envmatrix.measure import workloads
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.scheduler import ScheduledRound, Scheduler
from envmatrix.model.stack import Stack
from envmatrix.stacks.matrix_expansion import expand
from envmatrix.stacks.matrix_file import parse_matrix

# Assumed, in seconds: a job's wait and its limit, and a stack's part of a round.
WAIT, LIMIT, PER_STACK = 1800, 3600, 40
WORKERS, ROUNDS = 7, 3  # seven fit on a GPU of 40 GB
SLEEPER = "import time\nmake_step = lambda precision: lambda: time.sleep(0.25)\n"


class BuiltStacks:
    """A pool whose stacks are taken as resolved and built, so that only the planning is timed."""

    def __init__(self, stacks: Sequence[Stack]) -> None:
        self._stacks = stacks

    def driver(self, number: int) -> str | None:
        return self._stacks[number].driver

    def fits_on_disk(self, numbers: object) -> bool:
        return True


def stacks_of(count: int, drivers: int) -> Sequence[Stack]:
    releases = [f"2.{minor}" for minor in range(12, 22)]
    axes = f"tensorflow: {releases}, driver: {[*range(535, 535 + drivers)]}"
    pythons = [f"3.10.{patch}" for patch in range(count // 10 // drivers)]
    stacks = expand(parse_matrix(f"axes: {{{axes}, python: {pythons}}}", "m.yaml")).stacks
    assert len(stacks) == count
    return stacks


def planned(stacks: Sequence[Stack]) -> list[ScheduledRound]:
    benchmark = BenchmarkOptions(workloads.chosen([]))
    requests = rounds_wanted(Evidence([]), range(len(stacks)), benchmark.names, "fp16", ROUNDS)
    scheduler = Scheduler(BuiltStacks(stacks), benchmark, WORKERS)
    return scheduler.schedule(requests, only_first=False) * ROUNDS


def nodes_for(groups: Sequence[ScheduledRound]) -> dict[str | None, list[str]]:
    """32 nodes, with the drivers dealt out among them."""
    drivers = list(dict.fromkeys(group.driver for group in groups))
    return {d: [f"n{n}" for n in range(at, 32, len(drivers))] for at, d in enumerate(drivers)}


def planning(count: int) -> None:
    started = time.perf_counter()
    groups = planned(stacks_of(count, drivers=10))
    allot(Counter(group.driver for group in groups), nodes_for(groups), [], 32)
    print(f"{count} stacks: {len(groups)} rounds, planned in {time.perf_counter() - started:.2f} s")


def simulate(groups: Sequence[ScheduledRound], most: int, packs: bool) -> tuple[float, int]:
    """The hours and the jobs that it takes. Unless it `packs`, each round is a job."""
    suitable, todo = nodes_for(groups), list(groups)
    events: list[
        tuple[float, int, float, ScheduledRound | None]
    ] = []  # when, whose, its end, its round
    held: dict[int, tuple[str, ...]] = {}
    now, jobs, left = 0.0, 0, Counter(group.driver for group in groups)
    while left := +left:
        for nodes in allot(left, suitable, held.values(), most):
            held[jobs := jobs + 1] = nodes
            heapq.heappush(events, (now + WAIT, jobs, now + WAIT + LIMIT, None))
        now, job, end, played = heapq.heappop(events)
        held[job] = held[job][:1]
        if played and now < end:
            left[played.driver] -= 1
        elif played:
            todo.append(played)
        group = next((g for g in todo if held[job][0] in suitable[g.driver]), None)
        if group and now < end and (packs or not played):
            todo.remove(group)
            heapq.heappush(events, (min(now + PER_STACK * len(group.cases), end), job, end, group))
        else:
            del held[job]
    return now / 3600, jobs


def simulation() -> None:
    groups = planned(stacks_of(200, drivers=2))
    for most in (4, 32):
        ours, plain = (simulate(groups, most, packs) for packs in (True, False))
        print(
            f"{len(groups)} rounds, --max-jobs {most}: {ours[0]:.1f} h in {ours[1]} jobs,"
            f" against {plain[0]:.1f} h in {plain[1]} with a job for each round"
        )


def two_nodes(partition: str) -> None:
    with tempfile.TemporaryDirectory(dir=".") as folder:  # which the nodes can see
        work = Path(folder, "sleeper.py")
        work.write_text(SLEEPER)
        place = ["--executor=slurm", f"--partition={partition}"]
        run = [ENVMATRIX, "run", sys.prefix, f"--workload={work}", *place]
        seconds([*run, "--rounds=1"])
        one, two = (seconds([*run, "--rounds=8", f"--max-jobs={n}"]) for n in (1, 2))
    print(f"8 rounds: {one:.0f} s on one node, and {two:.0f} s on two ({one / two:.2f}x)")


if __name__ == "__main__":
    planning(1000)
    planning(10_000)
    simulation()
    if sys.argv[1:]:
        two_nodes(sys.argv[1])
