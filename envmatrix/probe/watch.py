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
    *, arguments: list[str], precision: str | None, device: str, steps: int | None, timeout: float
) -> dict[str, Any]:
    """What was seen of the script's first `fit`, or else how it ended."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        launch = str(Path(__file__).with_name("launch.py"))
        hook = f"import runpy\nrunpy.run_path({launch!a})['load']('watch').install()\n"
        (folder / "sitecustomize.py").write_text(hook)
        environ = dict(os.environ)
        if precision:
            environ["ENVMATRIX_PRECISION"] = precision
        environ[_VARIABLE] = json.dumps({"folder": name, "device": device, "steps": steps})
        python_path = environ.get("PYTHONPATH")
        environ["PYTHONPATH"] = f"{name}:{python_path}" if python_path else name
        result = folder / "result.json"
        try:
            script = subprocess.Popen(arguments, env=environ)
        except OSError as error:
            return {"why_no_fit": f"{arguments[0]} is no program that starts ({error.strerror})"}
        while script.poll() is None and not result.exists():
            # The watcher touches the folder at each step.
            if time.time() - folder.stat().st_mtime > timeout:
                return {"why_no_fit": f"it took no step of a Keras fit within {timeout:g} s"}
            time.sleep(0.05)
        if result.exists():
            return {"fit": json.loads(result.read_text())}
        if script.returncode:
            return {
                "why_no_fit": f"it exited with status {script.returncode}",
                "exit_status": script.returncode,
            }
        return {"why_no_fit": "it ended without a step of a Keras fit on TensorFlow"}


def install() -> None:
    settings = json.loads(os.environ[_VARIABLE])
    sys.meta_path.insert(0, _FitHook(settings))
    # Our sitecustomize hides the environment's own.
    others = [entry for entry in sys.path if entry != settings["folder"]]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


class _FitHook:
    """This import hook wraps `fit` when the script imports Keras, after its own set-up."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _TRAINERS:
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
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
