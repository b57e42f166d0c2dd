"""How often bisect is wrong, with noise recorded from real workers.

python benchmarks/error_rates.py [RUNS [PATTERN]]     only the cases whose names match
"""

import json
import math
import random
import re
import statistics
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import whole_runs
from simulation import Noise, SimulatedLab, find_causes, flaky
from whole_runs import Course, WholeRunLab

from envmatrix.analysis.causes import Swaps
from envmatrix.analysis.judge import Criteria
from envmatrix.model.choices import BUILT_IN, Metric
from envmatrix.model.measurement import Case, Failure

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


def packages(
    rng: random.Random, count: int, cost: Callable[[int], float], threshold: float = 0.2
) -> Tally:
    """`cost` is the step time with that many of the guilty packages swapped."""
    guilty = frozenset(rng.sample(PACKAGES, count))

    def time(swaps: Swaps) -> float:
        return cost(len(swaps & guilty))

    culprits, hybrids = find_causes(
        time, dict.fromkeys(PACKAGES, ()), recorded(rng), BUILT_IN, threshold=threshold
    )
    position = naive([time(frozenset(PACKAGES[:n])) for n in range(len(PACKAGES) + 1)], rng)
    return {
        "right": {culprit.unit for culprit in culprits} == {frozenset([name]) for name in guilty},
        "hybrids": len(hybrids),
        "over 12 hybrids": len(hybrids) > 12,
        "naive right": bool(position) and {PACKAGES[(position or 0) - 1]} == guilty,
    }


def failing(rng: random.Random, rates: list[float]) -> Tally:
    """A user's workload that fails at these rates. Past six workers, the noise repeats."""
    six = recorded(rng)

    def noise(case: Case, workers: int) -> list[list[float]]:
        return rng.sample(six(case, RELEASES) * math.ceil(workers / RELEASES), workers)

    lab = SimulatedLab(flaky(rates.__getitem__, rng), noise, Criteria(("train.py",)))
    verdict, _ = lab.search(len(rates))
    rises = [("fails", n) for n in range(1, len(rates)) if rates[n] > rates[n - 1]]
    return {
        "right": [(finding.kind, finding.upgrade.after) for finding in verdict.findings] == rises,
        "inconclusive": verdict.answer == "inconclusive",
        "rounds": lab.evidence.rounds,
    }


def starts_to_fail(rng: random.Random, length: int, rate: float) -> Tally:
    at = rng.randrange(1, length)
    return failing(rng, [rate if stack >= at else 0 for stack in range(length)])


def flaky_cause(rng: random.Random) -> Tally:
    """One package among 40 makes the workload fail 7 times in 10."""
    guilty = rng.choice(PACKAGES)

    def cost(swaps: Swaps) -> float | Failure:
        return Failure("crash", "signal 11") if guilty in swaps and rng.random() < 0.7 else 1

    culprits, hybrids = find_causes(cost, dict.fromkeys(PACKAGES, ()), recorded(rng))
    blamed = {name for culprit in culprits for name in culprit.unit}
    return {
        "right": blamed == {guilty},
        "blames another": bool(blamed - {guilty}),
        "hybrids": len(hybrids),
    }


def over_the_run(
    rng: random.Random,
    length: int,
    later: Callable[[random.Random], Course],
    *,
    earlier: Callable[[random.Random], Course] | None = None,
    kind: str | None,
    metric: Metric = "time",
) -> Tally:
    """A user's workload takes the `later` course from one stack on. `kind` is the right finding."""
    at = rng.randrange(1, length)
    before = earlier(rng) if earlier else Course()
    after = before if later is earlier else later(rng)
    followed = ("train.py",) if metric == "time" else ()
    criteria = Criteria(("train.py",), metric=metric, followed=followed, alone=not followed)
    lab = WholeRunLab(lambda s: after if s >= at else before, recorded(rng), criteria, rng)
    verdict, _ = lab.search(length)
    found = [(finding.kind, finding.upgrade.after) for finding in verdict.findings]
    return {
        "right": found == ([(kind, at)] if kind else []),
        "inconclusive": verdict.answer == "inconclusive",
        "rounds": lab.evidence.rounds,
    }


def steady(rng: random.Random) -> Course:
    return Course()


def stalling(rng: random.Random) -> Course:
    return whole_runs.stalls(every=rng.choice((10, 50, 100)), first=rng.randrange(100))


def drifting(rng: random.Random) -> Course:
    return whole_runs.drift()


def starting_slowly(rng: random.Random) -> Course:
    return whole_runs.slow_start(rng.randrange(20, 150))


def leaking(rng: random.Random) -> Course:
    return Course(leak=100_000)


def scoring(rng: random.Random, spreads: float = 0) -> Course:
    return Course(score=lambda: rng.gauss(0.3 + 0.006 * spreads, 0.006))


CASES: dict[str, Callable[[random.Random], Tally]] = {
    "no change": lambda rng: releases(rng, "flat"),
    "one step": lambda rng: releases(rng, "step"),
    "one bad release": lambda rng: releases(rng, "spike"),
    "one step in fp32 alone": control,
    "one cause": lambda rng: packages(rng, 1, lambda n: STEP**n),
    "one cause of 10%, at 5%": lambda rng: packages(rng, 1, lambda n: 1.1**n, threshold=0.05),
    "two causes": lambda rng: packages(rng, 2, lambda n: STEP**n),
    "two small causes": lambda rng: packages(rng, 2, lambda n: STEP ** (n / 2)),
    "two that interact": lambda rng: packages(rng, 2, lambda n: STEP if n == 2 else 1),
    "one cause of failing 7 in 10": flaky_cause,
}
for _length in (2, 5, 12):
    for _rate in (0.1, 0.3, 0.5, 0.7, 0.9):
        CASES[f"flaky at {_rate}, {_length} stacks"] = partial(failing, rates=[_rate] * _length)
    for _rate in (0.7, 1):
        CASES[f"fails from never to {_rate}, {_length} stacks"] = partial(
            starts_to_fail, length=_length, rate=_rate
        )
for _length in (2, 5):
    _case = partial(over_the_run, length=_length)
    CASES |= {
        f"whole run of {_length} stacks: {name}": case
        for name, case in {
            "no change": partial(_case, later=steady, kind=None),
            "the same stalls": partial(_case, earlier=stalling, later=stalling, kind=None),
            "the same random stalls": partial(
                _case, earlier=whole_runs.random_stalls, later=whole_runs.random_stalls, kind=None
            ),
            "a slow start": partial(_case, later=starting_slowly, kind=None),
            "stalls": partial(_case, later=stalling, kind="slower"),
            "random stalls": partial(_case, later=whole_runs.random_stalls, kind="slower"),
            "drift": partial(_case, later=drifting, kind="slower"),
            "no leak": partial(_case, later=steady, kind=None, metric="leak"),
            "a leak": partial(_case, later=leaking, kind="leak", metric="leak"),
            "the same score": partial(
                _case, earlier=scoring, later=scoring, kind=None, metric="score"
            ),
            "a score five spreads away": partial(
                _case,
                earlier=scoring,
                later=partial(scoring, spreads=5),
                kind="score",
                metric="score",
            ),
        }.items()
    }


def one_run(name: str, seed: int) -> Tally:
    return CASES[name](random.Random(f"{name} {seed}"))


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    pattern = re.compile(sys.argv[2] if len(sys.argv) > 2 else "")
    with Pool() as pool:
        for name in filter(pattern.search, CASES):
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
