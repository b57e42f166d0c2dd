"""Twenty real bisects of a stack against itself, under load. Any finding is a false one."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from load import bursts

BISECT = [sys.executable, "-m", "envmatrix", "bisect", "--from", "tf2.14", "--to", "tf2.14"]
OPTIONS = ["--workload", str(Path(__file__).with_name("dense.py")), "--json"]


def main() -> None:
    verdicts: Counter[str] = Counter()
    with bursts():
        for _ in range(20):
            result = json.loads(subprocess.run([*BISECT, *OPTIONS], capture_output=True).stdout)
            verdicts[result["verdict"]] += 1
            print(f"{result['verdict']} after {result['rounds']} rounds", flush=True)
    print(dict(verdicts))


if __name__ == "__main__":
    main()
