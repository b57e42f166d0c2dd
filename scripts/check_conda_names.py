"""Compare the catalogue's conda names with the metadata inside the conda packages themselves.

Give it a checkout of prefix.dev's parselmouth (github.com/prefix-dev/parselmouth), which records
that metadata. It prints each name that is not confirmed there, and exits 1 if there is any.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from envmatrix.stacks import catalogue
from envmatrix.stacks.names import canonical

CHANNELS = ("conda-forge", "pytorch", "bioconda")

# parselmouth cannot confirm these. Each only pulls in the package that has the metadata, or has it
# only in builds or channels that parselmouth does not cover.
UNCONFIRMED = {
    *("opencv", "py-xgboost-cpu", "py-xgboost-gpu", "pytensor", "ray-default"),
    *("uvicorn-standard", "vtk", "brotli", "keras-base", "keras-gpu", "numpy-base", "pyg"),
    *("pytorch-gpu", "tensorflow-addons", "tensorflow-io", "tensorflow-io-gcs-filesystem"),
    "tensorflow-text",
}


def declared(checkout: Path) -> dict[str, set[str]]:
    """The projects whose metadata any build of each conda package holds."""
    found = defaultdict(set)
    for channel in CHANNELS:
        path = checkout / "files" / "v0" / channel / "compressed_mapping.json"
        for package, projects in json.loads(path.read_bytes()).items():
            found[canonical(package)].update(map(canonical, projects or ()))
    return found


def main(checkout: Path) -> int:
    known = declared(checkout)
    doubtful = {
        package: project
        for package, project in catalogue.conda_projects().items()
        if project not in known[package] and package not in UNCONFIRMED
    }
    for package, project in doubtful.items():
        print(f"{package} is taken as {project}, but declares {sorted(known[package])}")
    return 1 if doubtful else 0


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1])))
