"""The smallest slowdown that bisect finds in 99% of runs, within its default budget.

python benchmarks/finer_eye.py [RUNS [THRESHOLD SLOWDOWN...]]     the last two in percent

The range, the workloads and the noise are those of error_rates.py.
"""

import random
import statistics
import sys
from functools import partial
from multiprocessing import Pool

from error_rates import RELEASES, Tally, recorded
from simulation import SimulatedLab

from envmatrix.analysis.judge import Criteria
from envmatrix.model import defaults, units
from envmatrix.model.choices import BUILT_IN
from envmatrix.model.measurement import Case

SLOWDOWNS = {20: (0, 25, 30, 35, 40), 5: (0, 8, 9, 10)}


def one_run(threshold: int, slowdown: int, seed: int) -> Tally:
    rng = random.Random(f"{threshold} {slowdown} {seed}")
    at, case = rng.randrange(1, RELEASES), Case(rng.choice(BUILT_IN), "fp16")

    def truth(stack: int, asked: Case, alone: bool) -> float:
        return 1 + slowdown / 100 if asked == case and stack >= at else 1

    lab = SimulatedLab(truth, recorded(rng), Criteria(BUILT_IN, threshold=threshold / 100))
    verdict, _ = lab.search(RELEASES, budget=units.parse_duration(defaults.BUDGET))
    found = {(f.upgrade.case, f.upgrade.before, f.upgrade.after) for f in verdict.findings}
    return {
        "right": found == ({(case, at - 1, at)} if slowdown else set()),
        "all-clear": verdict.answer == "none",
        "inconclusive": verdict.answer == "inconclusive",
        "seconds": lab.seconds,
    }


def main() -> None:
    runs, *chosen = [int(word) for word in sys.argv[1:]] or [1000]
    with Pool() as pool:
        for threshold, slowdowns in ({chosen[0]: chosen[1:]} if chosen else SLOWDOWNS).items():
            for slowdown in slowdowns:
                tallies = pool.map(partial(one_run, threshold, slowdown), range(runs))
                means = {key: statistics.fmean(one[key] for one in tallies) for key in tallies[0]}
                seconds = means.pop("seconds")
                shares = ", ".join(f"{key} {share:.1%}" for key, share in means.items())
                print(f"{slowdown}% at {threshold}%: {shares}; {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
