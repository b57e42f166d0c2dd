"""Watching an unmodified script: `run` starts it, and `install` runs inside it, at start-up."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

_VARIABLE = "ENVMATRIX_WATCH"
# Where each Keras defines `fit`.
_TRAINERS = {
    "tensorflow.python.keras.engine.training": "Model",
    "keras.engine.training": "Model",
    "keras.src.engine.training": "Model",
    "tf_keras.src.engine.training": "Model",
    "keras.src.backend.tensorflow.trainer": "TensorFlowTrainer",
}


def run(
    arguments: list[str], precision: str | None, device: str, steps: int | None, patience: float
) -> dict[str, Any]:
    """What was seen of its first `fit`, or else how it ended."""
    with tempfile.TemporaryDirectory() as name:
        folder, launch = Path(name), str(Path(__file__).with_name("launch.py"))
        hook = f"import runpy\nrunpy.run_path({launch!a})['load']('watch').install()\n"
        (folder / "sitecustomize.py").write_text(hook)
        environ = dict(os.environ, **({"ENVMATRIX_PRECISION": precision} if precision else {}))
        environ[_VARIABLE] = json.dumps({"folder": name, "device": device, "steps": steps})
        environ["PYTHONPATH"] = ":".join(filter(None, (name, environ.get("PYTHONPATH"))))
        result = folder / "result.json"
        try:
            script = subprocess.Popen(arguments, env=environ)
        except OSError as error:
            return {"ended": f"{arguments[0]} is no program that starts ({error.strerror})"}
        while script.poll() is None and not result.exists():
            # The watcher touches the folder at each step.
            if time.time() - folder.stat().st_mtime > patience:
                return {"ended": f"it took no step of a Keras fit within {patience:g} s"}
            time.sleep(0.05)
        if result.exists():
            return dict(json.loads(result.read_text()))
        if script.returncode:
            return {"ended": f"it exited with status {script.returncode}"}
        return {"ended": "it ended without a step of a Keras fit on TensorFlow"}


def install() -> None:
    settings = json.loads(os.environ[_VARIABLE])
    sys.meta_path.insert(0, _Finder(settings))
    # Ours hides the environment's own.
    others = [entry for entry in sys.path if entry != settings["folder"]]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


class _Finder:
    """Wraps `fit` once it is defined. The script imports Keras itself, after its own set-up."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = name in _TRAINERS and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        execute = spec.loader.exec_module

        def exec_module(module: Any) -> None:
            execute(module)
            trainer = getattr(module, _TRAINERS[name])
            trainer.fit = self._watched(trainer.fit)

        spec.loader.exec_module = exec_module
        return spec

    def _watched(self, fit: Any) -> Any:
        def watched(model: Any, *given: Any, **named: Any) -> None:
            watcher = importlib.import_module(".tensorflow.watcher", __package__)
            watcher.watch(fit, model, given, named, **self._settings)

        return watched
