"""Run as a script: loads this folder as a package, under a name that shadows none of the user's."""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    spec = importlib.util.spec_from_file_location("envmatrix_probe", folder / "__init__.py")
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module("envmatrix_probe.server").main()
