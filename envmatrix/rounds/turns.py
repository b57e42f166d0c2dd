"""A round: fresh workers, warmed up, then timed one at a time in short bursts.

A machine's speed drifts over seconds and minutes. Bursts that are milliseconds apart see the same
machine, so their ratio is several times less noisy than that of one process after another.
"""

from __future__ import annotations

import math
import random
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace

from envmatrix.host import machine
from envmatrix.host.sampling import Sampler
from envmatrix.model.measurement import Case, Measurement, Round, RoundPlan, WorkerSpec
from envmatrix.rounds import memory
from envmatrix.rounds.commands import run as run_command
from envmatrix.rounds.progress import ProgressCallback
from envmatrix.rounds.worker_driver import WorkerDriver


@dataclass(frozen=True)
class Pace:
    burst: float
    lead_in: float
    passes: int


_PACES = {"cpu": Pace(0.025, 0.002, 10), "gpu": Pace(0.2, 0.05, 6)}
_FEWEST_PASSES = 3
_SECONDS_PER_CASE = 5.0  # for each worker: long steps get fewer passes


def run_round(plan: RoundPlan, tick: ProgressCallback) -> Round:
    sampler = Sampler(plan.gpu)
    try:
        measured = _play(plan, tick, sampler)
    finally:
        conditions = sampler.finish()
    return replace(measured, conditions=conditions)


def _play(plan: RoundPlan, tick: ProgressCallback, sampler: Sampler) -> Round:
    commands = {w.name: w.command for w in plan.workloads if w.command}
    if not (plan.alone or commands or plan.metric == "memory"):
        return Round(
            tuple(_together(plan, plan.workers, tick, sampler)), alone=len(plan.workers) == 1
        )
    order = list(plan.workers)
    if commands or plan.metric == "memory":  # a process for each case
        cases = dict.fromkeys(case for seat in order for case in seat.cases)
        order = [replace(seat, cases=(c,)) for c in cases for seat in order if c in seat.cases]
    # In ABBA order, a steady drift falls on every stack alike. Memory does not drift.
    if len(order) > 1 and plan.metric == "time":
        order += order[::-1]
    merged: dict[tuple[int, Case], Measurement] = {}
    for done, seat in enumerate(order):

        def share(doing: str, fraction: float, done: int = done) -> None:
            tick(doing, (done + fraction) / len(order))

        if command := commands.get(seat.cases[0].workload):
            share(f"run {done + 1} of {len(order)}", 0)
            with sampler.sampling(workers=2):  # the command, and the worker that started it
                measured = [run_command(plan, seat, seat.cases[0], command)]
        else:
            measured = _together(plan, [seat], share, sampler)
        for new in measured:
            old = merged.get((new.stack, new.case))
            if old is None or (new.failure and not old.failure):
                merged[new.stack, new.case] = new
            elif not old.failure:
                merged[new.stack, new.case] = replace(new, seconds=old.seconds + new.seconds)
    return Round(tuple(merged.values()), alone=True)


def _together(
    plan: RoundPlan, seats: Sequence[WorkerSpec], tick: ProgressCallback, sampler: Sampler
) -> list[Measurement]:
    cores = machine.cores()
    shared = cores[-plan.threads :] if plan.threads and not plan.gpu else []
    players = [
        WorkerDriver(seat, plan, memory.gpu_cap(plan.gpu, len(seats)), shared) for seat in seats
    ]
    # On a GPU they warm up one at a time, or autotuning would time its rivals too.
    at_once, pace = 1 if plan.gpu else len(cores), _PACES["gpu" if plan.gpu else "cpu"]
    turns = sum(len(seat.cases) for seat in seats) * pace.passes * (pace.burst + pace.lead_in)
    started = time.monotonic()
    with ThreadPoolExecutor(at_once) as pool:
        try:
            tick("warming up", 0.0)
            warming = [pool.submit(player.prepare) for player in players]
            for done, future in enumerate(as_completed(warming), start=1):
                future.result()
                warm = time.monotonic() - started
                tick("warming up", warm / (warm_up_time(warm, done, len(players), at_once) + turns))
            with sampler.sampling(len(players)):
                for share in _take_turns(players, pace, plan.seed):
                    elapsed = time.monotonic() - started
                    tick("taking turns", elapsed / (warm + (elapsed - warm) / share))
            return [measurement for player in players for measurement in player.finish()]
        finally:
            for player in players:
                player.dismiss()
            pool.shutdown(cancel_futures=True)
            for player in players:
                player.close()


def warm_up_time(elapsed: float, done: int, workers: int, at_once: int) -> float:
    """What the whole will take. Workers finish in waves, so the first stands for its wave."""
    return elapsed * math.ceil(workers / at_once) / math.ceil(done / at_once)


def _take_turns(players: list[WorkerDriver], pace: Pace, seed: int) -> Iterator[float]:
    """A pass gives every worker one burst of each case, in a new order. Yields the share done."""
    shuffler = random.Random(seed)
    spent = {case: 0.0 for player in players for case in player.seat.cases}
    for done in range(pace.passes):
        for case in spent:
            playing = [player for player in players if player.is_playing(case)]
            if done >= _FEWEST_PASSES and spent[case] >= _SECONDS_PER_CASE * len(playing):
                continue
            started = time.monotonic()
            for player in shuffler.sample(playing, len(playing)):
                player.turn(case, pace.burst, pace.lead_in)
            spent[case] += time.monotonic() - started
        yield (done + 1) / pace.passes
