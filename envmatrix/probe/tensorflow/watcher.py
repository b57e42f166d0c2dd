"""Inside a user's script: some steps of its Keras `fit`, after which the script is ended."""

from __future__ import annotations

import gc
import json
import math
import os
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn

import tensorflow as tf

from .. import storage
from ..framework import ProfileEvent, Usage
from ..inspection import profile_of
from ..training import Unsupported
from .adapter import Adapter
from .profile import GENERATOR

# These callbacks would overwrite the results of a real run with those of a few steps.
_WRITERS = {"ModelCheckpoint", "BackupAndRestore", "TensorBoard", "CSVLogger", "EarlyStopping"}
# The parameters of `fit`, in their order. Keras 2 wraps it in ways that hide its signature.
_ARGUMENTS = (
    *("x", "y", "batch_size", "epochs", "verbose", "callbacks", "validation_split"),
    *("validation_data", "shuffle", "class_weight", "sample_weight", "initial_epoch"),
    *("steps_per_epoch", "validation_steps"),
)


def watch(fit: Any, model: Any, given: Any, named: dict[str, Any], **settings: Any) -> NoReturn:
    watcher = _Watcher(model, **settings)
    named = {**dict(zip(_ARGUMENTS, given)), **named}
    own = named.get("callbacks")
    kept = [
        callback
        for callback in tf.nest.flatten(getattr(own, "callbacks", own) or [])
        if not _WRITERS & {kind.__name__ for kind in type(callback).__mro__}
    ]
    callback = tf.keras.callbacks.LambdaCallback()
    callback.on_train_batch_begin = watcher.begin_step
    callback.on_train_batch_end = watcher.end_step
    fit(model, **{**named, "callbacks": [*kept, callback]})
    watcher.finish()


def _is_enough(steps: int, seconds: float) -> bool:
    """A profile needs some steps and some time, or very many of either."""
    return (steps >= 20 and seconds >= 1) or steps >= 300 or seconds >= 10


def _waiting(profile: dict[str, Any], seconds: float) -> float | None:
    """The share of a step that waits for its batch."""
    waited: float | None = profile["phases"].get("input")
    if waited is None:
        return None
    if len(os.sched_getaffinity(0)) == 1:
        # Old releases then have one thread: the batch is there, but the ops wait for the next one.
        generator = profile["ops"].get(GENERATOR, 0)
        other_ops = sum(profile["ops"].values()) - generator
        waited = max(waited, min(generator, seconds - other_ops))
    return min(waited / seconds, 1.0)


class _Watcher:
    """The watcher is called around each step, and writes what it saw to a file in `folder`."""

    def __init__(self, model: Any, folder: str, device: str, steps: int | None) -> None:
        self._model = model
        self._folder = Path(folder)
        self._steps = steps
        self._framework = Adapter(device, threads=None, memory=None)
        self._open = ExitStack()  # the hooks or the profiler that are on, from step to step
        self._layers = self._open.enter_context(self._framework.layers())
        self._usage = Usage()
        self._losses: list[float] = []
        self._scales: list[float] = []
        self._scale: Any = None
        self._overflow: dict[str, Any] | None = None
        self._events: list[ProfileEvent] = []
        self._mounts: dict[str, str] = {}
        self._times: list[float] = []  # of the steps in the profile
        self._steps_taken = 0
        self._step_started = 0.0
        self._first_step_ended = 0.0
        self._is_profiling = False

    def begin_step(self, batch: int, logs: Any = None) -> None:
        os.utime(self._folder)
        self._step_started = time.perf_counter()

    def end_step(self, batch: int, logs: Any = None) -> None:
        loss = self._framework.number((logs or {}).get("loss"))
        if self._is_profiling:
            self._times.append(time.perf_counter() - self._step_started)
        if self._overflow is not None:
            self.finish()
        self._steps_taken += 1
        if self._steps_taken == 1:
            objects = gc.get_objects()
            self._usage = self._framework.usage(objects, None)
            self._scale = self._framework.loss_scale([self._model.optimizer])
            self._open.close()
            self._first_step_ended = time.perf_counter()
        if loss is not None:
            self._losses.append(loss)
        if callable(self._scale):
            self._scales.append(self._scale())
        if loss is not None and not math.isfinite(loss):
            self._stop_profile()
            self._overflow = self._open.enter_context(self._framework.overflow())
        elif not (self._is_profiling or self._times):
            # The batches that were prefetched while the model was traced would hide any wait.
            if self._steps_taken < 5 or time.perf_counter() - self._first_step_ended < 1:
                return
            with suppress(Unsupported):
                self._events = self._open.enter_context(self._framework.profiling())
            self._mounts = self._open.enter_context(storage.reading())
            self._is_profiling = True
        elif _is_enough(len(self._times), sum(self._times)):
            self._stop_profile()
            if self._steps_taken >= (self._steps or 0):
                self.finish()

    def finish(self) -> NoReturn:
        self._stop_profile()
        policy = getattr(self._model, "dtype_policy", None)
        seen = {
            "policy_dtype": getattr(policy, "compute_dtype", None),
            "dtype": self._usage.dtype,
            "device": self._usage.device,
            "layers": list(self._layers.values()),
            "is_scaled": None if self._scale is None else bool(self._scale),
            "losses": self._losses,
            "scales": self._scales,
            "overflow": self._overflow or None,
        }
        if self._times:
            seconds = sum(self._times) / len(self._times)
            profile = profile_of(self._events, len(self._times))
            seen["profile"] = profile
            waiting = _waiting(profile, seconds)
            seen["feeding"] = {"seconds": seconds, "waiting": waiting, "mounts": self._mounts}
        (self._folder / "draft").write_text(json.dumps(seen))
        (self._folder / "draft").rename(self._folder / "result.json")
        sys.stdout.flush()
        # Nothing after `fit` may run: it would save this model, or evaluate it for an hour.
        os._exit(1)

    def _stop_profile(self) -> None:
        self._is_profiling = False
        self._open.close()
