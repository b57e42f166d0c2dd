"""Run as a script in an image that is not ours: what its Python is, and what it has installed.

Each package's record is copied to the folder that is named, where the host reads it.
"""

import json
import os
import platform
import shutil
import sys
from pathlib import Path

_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "XLA_FLAGS")


def main() -> None:
    for number, folder in enumerate(sys.path[1:]):
        for info in Path(folder).glob("*-*.*-info"):
            copy = Path(sys.argv[1], f"{number:03}", info.name)
            copy.mkdir(parents=True, exist_ok=True)
            for name in ("METADATA", "PKG-INFO", "RECORD"):
                if (info / name).is_file():
                    shutil.copyfile(info / name, copy / name)
    conda = Path(sys.prefix).glob("conda-meta/*-*-*.json")
    facts = {
        "python": platform.python_version(),
        "executable": sys.executable,
        "paths": {name: os.environ[name] for name in _PATHS if name in os.environ},
        "conda": [path.stem for path in conda],
        # NVIDIA's images have these.
        "cuda": os.environ.get("CUDA_VERSION", ""),
        "cudnn": os.environ.get("CUDNN_VERSION") or os.environ.get("NV_CUDNN_VERSION", ""),
    }
    print(json.dumps(facts))


if __name__ == "__main__":
    main()
