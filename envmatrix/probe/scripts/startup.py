"""Getting our code run at the start of every Python that a user's command starts."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import json
import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import legacy_optimizers
from .hooks import harmless

_VARIABLE = "ENVMATRIX_STARTUP"
_PROBE = __name__.rsplit(".", 2)[0]
_LAUNCH = Path(__file__).resolve().parent.parent / "launch.py"
_PYTHONS = ("python", "python3", "python{}.{}".format(*sys.version_info))


def environment(folder: Path, entries: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """The variables under which each Python first calls `install(**arguments)` of some modules.

    `entries` has those arguments for each module of the probe, as in `{"scripts.seeds": {...}}`.
    `folder` is an empty one, which must last as long as the command does.
    """
    call = f"runpy.run_path({str(_LAUNCH)!a})['load']('scripts.startup').run({str(folder)!a})"
    (folder / "sitecustomize.py").write_text(f"import runpy\n{call}\n")
    _write_pythons(folder)
    environ = {**os.environ, _VARIABLE: json.dumps(entries)}
    for name, first in (("PYTHONPATH", folder), ("PATH", folder / "bin")):
        environ[name] = f"{first}:{environ[name]}" if environ.get(name) else str(first)
    return environ


def _write_pythons(folder: Path) -> None:
    """A shell script may set PYTHONPATH anew, so its `python` is one that puts our folder back."""
    (folder / "bin").mkdir()
    for name in _PYTHONS:
        real = shutil.which(name)
        if real:
            path = folder / "bin" / name
            path.write_text(
                "#!/bin/sh\n"
                f'export PYTHONPATH={shlex.quote(str(folder))}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
                f'exec {shlex.quote(real)} "$@"\n'
            )
            path.chmod(0o700)


def run(folder: str) -> None:
    """This is all that our `sitecustomize` does."""
    legacy_optimizers.install()
    for name, arguments in json.loads(os.environ.get(_VARIABLE, "{}")).items():
        with harmless(f"start {name}"):
            importlib.import_module(f"{_PROBE}.{name}").install(**arguments)
    # Ours hides the environment's own.
    others = [entry for entry in sys.path if entry != folder]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
