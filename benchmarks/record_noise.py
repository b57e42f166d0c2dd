"""Record noise.json: six copies of one stack at the standard benchmark, quiet and under load.

Each number is one turn's step time over that case's median in the whole recording, so drift
between rounds, differences between processes and interrupted turns are all still in it.
"""

import json
import statistics
from contextlib import nullcontext
from pathlib import Path

from load import bursts

from envmatrix.model.progress import Silent
from envmatrix.options import RunOptions
from envmatrix.store.runs import RunFolder
from envmatrix.workflows.run import run

STACK, COPIES, ROUNDS = "tf2.16", 6, 4


def main() -> None:
    blocks: dict[str, list[list[tuple[float, ...]]]] = {}
    for load in (nullcontext, bursts):
        with load():
            options = RunOptions(stacks=(STACK,) * COPIES, rounds=ROUNDS, device="cpu")
            table = run(options, Silent(), "record_noise.py")
        for measured in RunFolder(Path(table.folder), "", "").rounds():
            for case in sorted({m.case for m in measured.measurements}):
                block = [m.seconds for m in measured.measurements if m.case == case]
                blocks.setdefault(f"{case.workload} {case.precision}", []).append(block)
    lines = []
    for name, rounds in blocks.items():
        usual = statistics.median(turn for block in rounds for turns in block for turn in turns)
        scaled = [[[round(t / usual, 3) for t in turns] for turns in block] for block in rounds]
        lines.append(f'"{name}": {json.dumps(scaled, separators=(",", ":"))}')
    Path(__file__).with_name("noise.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
