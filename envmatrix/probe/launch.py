"""Run as a script: loads this folder as a package, under a name that shadows none of the user's."""

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).resolve().parent


def load(module: str) -> Any:
    spec = importlib.util.spec_from_file_location("envmatrix_probe", _FOLDER / "__init__.py")
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"envmatrix_probe.{module}")


if __name__ == "__main__":
    # Python has put this folder first, where its `tensorflow`, `torch` and `jax` would be found.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != _FOLDER]
    load("server").main()
