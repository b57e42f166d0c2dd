"""Whether the copies of one process share their luck, as workers that each import anew do not.

Six stacks are one and the same. Each has four rounds: as copies of its server, and then with an
import for each round. What sets a stack apart in all four is luck that more rounds would not cure.
"""

import math
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from envmatrix.analysis import readings
from envmatrix.model.measurement import Case, Round
from envmatrix.model.progress import Silent
from envmatrix.options import RunOptions
from envmatrix.store.runs import RunFolder
from envmatrix.workflows.run import run

STACK, COPIES, ROUNDS = "tf2.14", 6, 4
WORKLOADS = ("conv", "depthwise", "norm")


def rounds(count: int) -> Iterable[Round]:
    options = RunOptions(stacks=(STACK,) * COPIES, workloads=WORKLOADS, rounds=count, device="cpu")
    return RunFolder(Path(run(options, Silent(), "shared_luck.py").folder), "", "").rounds()


def variances(measured: Iterable[Round]) -> list[tuple[float, float]]:
    """For each case: the variance that a stack keeps over its rounds, and that between them."""
    tables: dict[Case, list[list[float]]] = defaultdict(list)
    for one in measured:
        for case in {found.case for found in one.measurements}:
            own = {found.stack: found for found in one.measurements if found.case == case}
            levels = readings.of_bursts(own, alone=False)
            tables[case].append([levels[stack] for stack in range(COPIES)])
    result = []
    for table in map(np.array, tables.values()):
        table -= table.mean(axis=1, keepdims=True)
        between = ((table - table.mean(axis=0)) ** 2).sum() / ((COPIES - 1) * (ROUNDS - 1))
        result.append((table.mean(axis=0).var(ddof=1) - between / ROUNDS, between))
    return result


def main() -> None:
    found: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 3):
        found["copies"] += variances(rounds(ROUNDS))
        found["imports"] += variances(one for _ in range(ROUNDS) for one in rounds(1))
    for name, pairs in found.items():
        kept, between = zip(*pairs, strict=True)
        upper = statistics.fmean(kept) + 2 * statistics.stdev(kept) / math.sqrt(len(kept))
        spreads = [math.sqrt(max(v, 0)) for v in (statistics.fmean(kept), upper)]
        print(
            f"{name}: a stack keeps {spreads[0]:.1%} (at most {spreads[1]:.1%}), "
            f"and moves by {math.sqrt(statistics.fmean(between)):.1%} between rounds"
        )


if __name__ == "__main__":
    main()
