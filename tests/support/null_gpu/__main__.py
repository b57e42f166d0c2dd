"""Build the null GPU for a trial by hand, and print the variables to export."""

import argparse
import shlex
import tempfile
from pathlib import Path

from support.null_gpu import NullGpu

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("environments", nargs="+", type=Path, metavar="virtualenv")
parser.add_argument("--preload", action="store_true", help="for a stack with CUDA libraries")
arguments = parser.parse_args()
gpu = NullGpu(arguments.folder.resolve(), cache=Path(tempfile.gettempdir(), "null-gpu-names"))
for name, value in gpu.variables(*arguments.environments, preload=arguments.preload).items():
    print(f"export {name}={shlex.quote(value)}")
