"""How often bisect is wrong, with noise recorded from real workers.

python benchmarks/error_rates.py [RUNS]
"""

import json
import math
import random
import statistics
import sys
from collections import Counter
from collections.abc import Callable
from multiprocessing import Pool
from pathlib import Path

from simulation import Noise, SimulatedLab, find_causes

from envmatrix.analysis.causes import Swaps
from envmatrix.analysis.judge import Criteria
from envmatrix.model.choices import BUILT_IN
from envmatrix.model.measurement import Case

RECORDED = json.loads(Path(__file__).with_name("noise.json").read_text())
RELEASES, PACKAGES, STEP = 6, [f"package-{n:02}" for n in range(40)], 1.5

Tally = dict[str, float]


def recorded(rng: random.Random) -> Noise:
    """A recorded round of the same precision, with its workers in a new order."""

    def draw(case: Case, workers: int) -> list[list[float]]:
        return rng.sample(rng.choice(RECORDED[f"{rng.choice(BUILT_IN)} {case.precision}"]), workers)

    return draw


def naive(times: list[float], rng: random.Random) -> int | None:
    """The first bad position by binary search, with one fresh process for each stack it visits."""

    def measure(position: int) -> float:
        return times[position] * statistics.median(recorded(rng)(Case("", "fp16"), 1)[0])

    low, high = 0, len(times) - 1
    good, bad = measure(low), measure(high)
    if bad / good < 1.2:
        return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if measure(middle) > math.sqrt(good * bad) else (middle, high)
    return high


def releases(rng: random.Random, shape: str) -> Tally:
    at = rng.randrange(1, RELEASES - (shape == "spike"))
    slow = {"flat": [], "step": range(at, RELEASES), "spike": [at]}[shape]
    case = Case(rng.choice(BUILT_IN), "fp16")

    def truth(stack: int, asked: Case, alone: bool = False) -> float:
        return STEP if asked == case and stack in slow else 1

    lab = SimulatedLab(truth, recorded(rng), Criteria(BUILT_IN))
    verdict, _ = lab.search(RELEASES)
    found = {(f.upgrade.case, f.upgrade.before, f.upgrade.after) for f in verdict.findings}
    cases = [Case(workload, "fp16") for workload in BUILT_IN]
    blamed = {(c, naive([truth(s, c) for s in range(RELEASES)], rng)) for c in cases}
    covered = [
        low <= truth(upgrade.after, upgrade.case) / truth(upgrade.before, upgrade.case) <= high
        for upgrade in verdict.upgrades
        if upgrade.ratio and upgrade.ratio.interval
        for low, high in [upgrade.ratio.interval]
    ]
    return {
        "right": found == ({(case, at - 1, at)} if slow else set()),
        "inconclusive": verdict.answer == "inconclusive",
        "coverage": statistics.fmean(covered),
        "rounds": lab.evidence.rounds,
        "naive right": {b for b in blamed if b[1]} == ({(case, at)} if slow else set()),
    }


def control(rng: random.Random) -> Tally:
    """A step in fp32 alone, which must be a note and no finding."""
    at, case = rng.randrange(1, RELEASES), Case(rng.choice(BUILT_IN), "fp32")

    def truth(stack: int, asked: Case, alone: bool) -> float:
        return STEP if asked == case and stack >= at else 1

    lab = SimulatedLab(truth, recorded(rng), Criteria(BUILT_IN))
    verdict, _ = lab.search(RELEASES)
    noted = [(upgrade.case, upgrade.after) for upgrade in verdict.asides]
    return {
        "right": verdict.answer == "none" and noted == [(case, at)],
        "rounds": lab.evidence.rounds,
    }


def packages(rng: random.Random, count: int, cost: Callable[[int], float]) -> Tally:
    """`cost` is the step time with that many of the guilty packages swapped."""
    guilty = frozenset(rng.sample(PACKAGES, count))

    def time(swaps: Swaps) -> float:
        return cost(len(swaps & guilty))

    culprits, hybrids = find_causes(time, dict.fromkeys(PACKAGES, ()), recorded(rng), BUILT_IN)
    position = naive([time(frozenset(PACKAGES[:n])) for n in range(len(PACKAGES) + 1)], rng)
    return {
        "right": {culprit.unit for culprit in culprits} == {frozenset([name]) for name in guilty},
        "hybrids": len(hybrids),
        "over 12 hybrids": len(hybrids) > 12,
        "naive right": bool(position) and {PACKAGES[(position or 0) - 1]} == guilty,
    }


CASES: dict[str, Callable[[random.Random], Tally]] = {
    "no change": lambda rng: releases(rng, "flat"),
    "one step": lambda rng: releases(rng, "step"),
    "one bad release": lambda rng: releases(rng, "spike"),
    "one step in fp32 alone": control,
    "one cause": lambda rng: packages(rng, 1, lambda n: STEP**n),
    "two causes": lambda rng: packages(rng, 2, lambda n: STEP**n),
    "two small causes": lambda rng: packages(rng, 2, lambda n: STEP ** (n / 2)),
    "two that interact": lambda rng: packages(rng, 2, lambda n: STEP if n == 2 else 1),
}


def one_run(name: str, seed: int) -> Tally:
    return CASES[name](random.Random(f"{name} {seed}"))


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    with Pool() as pool:
        for name in CASES:
            total: Counter[str] = Counter()
            for tally in pool.starmap(one_run, [(name, seed) for seed in range(runs)]):
                total.update(tally)
            means = [
                f"{key} {value / runs:{'.1f' if key in ('rounds', 'hybrids') else '.1%'}}"
                for key, value in total.items()
            ]
            print(f"{name}: {', '.join(means)}", flush=True)


if __name__ == "__main__":
    main()
