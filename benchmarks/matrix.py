"""`matrix` at its limit of 20,000 combinations, side by side with the first release.

python benchmarks/matrix.py [PYTHON_OF_THE_FIRST_RELEASE]
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import released

RELEASES = [f"2.{minor}" for minor in range(9, 19)]
DRIVERS = [str(number) for number in range(580, 600)]

CROSSED = {
    "tensorflow": RELEASES,
    "python": ["3.8", "3.9", "3.10", "3.11", "3.12"],
    "cuda": ["11.2", "11.8", "12.2", "12.3", "12.5"],
    "cudnn": ["8.1", "8.6", "8.9", "9.3"],
    "driver": DRIVERS,
}
POSSIBLE = {
    "tensorflow": RELEASES,
    "python": ["3.9", "3.10"],
    "driver": [str(number) for number in range(580, 1580)],
}
MATRICES = {
    "five axes, mostly impossible": {"axes": CROSSED},
    "every combination possible": {"axes": POSSIBLE},
    "the same, with 200 rules of each kind": {
        "axes": POSSIBLE,
        "exclude": [{"tensorflow": "2.9", "driver": str(600 + n)} for n in range(200)],
        "include": [{"driver": str(900 + n), "env": {"MY_NUMBER": str(n)}} for n in range(200)],
    },
}


def listed(python: str, file: Path) -> tuple[float, bytes]:
    """The seconds of CPU that the command takes, and what it prints."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [python, "-m", "envmatrix", "matrix", file.name]
    output = subprocess.check_output(command, cwd=file.parent)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def side_by_side(label: str, file: Path, first_release: str) -> None:
    now, ours = listed(sys.executable, file)
    then, theirs = listed(first_release, file)
    if ours != theirs:
        sys.exit(f"{label}: the two releases print different lists")
    print(f"{label}: {now:.1f} s of CPU, against {then:.1f} s ({then / now:.1f}x faster)")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        first_release = sys.argv[1] if sys.argv[1:] else str(released.unpack(folder / "first"))
        file = folder / "large.yaml"
        for label, matrix in MATRICES.items():
            file.write_text(json.dumps(matrix))
            side_by_side(label, file, first_release)


if __name__ == "__main__":
    main()
