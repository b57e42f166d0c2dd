"""Going through the trials within the time allowed, and keeping the report up to date."""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from envmatrix.errors import BadInput, BuildFailed, Unavailable, suggest
from envmatrix.host import machine
from envmatrix.host.gpu import find_gpu, why_hidden
from envmatrix.locking import framework_choice
from envmatrix.model import defaults, units
from envmatrix.model.lock import Device, ExistingLock, Lock, ManagedLock
from envmatrix.model.measurement import Gpu
from envmatrix.model.progress import Progress
from envmatrix.model.selftest import Selftest
from envmatrix.options import SelftestOptions, StackOptions
from envmatrix.report import selftest as selftest_report
from envmatrix.stacks import hardware
from envmatrix.workflows.selftest import attempt
from envmatrix.workflows.selftest.trials import Trial, TrialPlanner
from envmatrix.workflows.setup.stacks import StackReader
from envmatrix.workflows.setup.toolchain import Toolchain

_BEARS_ON_GPU = re.compile(
    r"(CUDA|CUDNN|NVIDIA|XLA|JAX|TORCH|PYTORCH)_.*|LD_(LIBRARY_PATH|PRELOAD)"
    r"|TF_(CPP|CUDNN|DETERMINISTIC|ENABLE|FORCE|GPU|USE|XLA)_.*"  # Terraform has that prefix too
)
_PATIENCE_SHARE = 1 / 3  # of the budget, so that one hang leaves time for the other trials
_LEAST_PATIENCE = 30


def selftest(options: SelftestOptions, progress: Progress) -> Selftest:
    started = time.monotonic()
    name = options.stack or "current"
    toolchain = Toolchain.of(StackOptions(), progress)
    stack = StackReader(StackOptions(), progress).named(name)
    lock = toolchain.resolver.lock(stack)
    gpu, why_no_gpu = _gpu(options)
    device: Device = "gpu" if gpu else "cpu"
    budget = options.budget or _usual_budget(lock)
    result = Selftest(
        stack=lock.name,
        python=lock.python,
        frameworks=tuple(framework_choice.installed(lock).items()),
        host=machine.describe(gpu),
        gpu=gpu,
        variables=tuple(sorted(v for v in os.environ.items() if _BEARS_ON_GPU.fullmatch(v[0]))),
        notes=tuple(_notes(lock, why_no_gpu)),
    )
    # A cluster's nodes must see what the trials write, so it is not in the temporary folder.
    with tempfile.TemporaryDirectory(prefix=".selftest-", dir=_folder_of(options.output)) as folder:
        planner = TrialPlanner(
            name=name,
            stack=stack,
            lock=lock,
            device=device,
            folder=Path(folder).absolute(),
            patience=max(budget * _PATIENCE_SHARE, _LEAST_PATIENCE),
        )
        trials = _only(list(planner.trials()), options.only)
        if not isinstance(lock, ExistingLock):
            _build(toolchain, lock, gpu)
            started = time.monotonic()  # a download may take any time
        for note in result.notes:
            progress.notice(note)
        outcomes = [attempt.not_started(trial) for trial in trials]
        for position, trial in enumerate(trials):
            seconds_left = budget - (time.monotonic() - started)
            if seconds_left > 0:
                progress.status(f"Trial {position + 1} of {len(trials)}: {trial.name}")
                done = attempt.attempt(trial, toolchain.build_cache.home, seconds_left)
                progress.notice(f"{trial.name}: {done.outcome}, in {units.duration(done.seconds)}")
                outcomes[position] = done
            # After each trial, so that a selftest which is cut short still leaves its report.
            result = replace(result, trials=tuple(outcomes), seconds=time.monotonic() - started)
            options.output.write_text(selftest_report.markdown(result), encoding="utf-8")
    return result


def _gpu(options: SelftestOptions) -> tuple[Gpu | None, str | None]:
    """The GPU to try, or else why there is none."""
    if options.device == "cpu":
        return None, "The CPU was asked for."
    if gpu := find_gpu():
        return gpu, None
    cause = " ".join(why_hidden() or ["This host shows no NVIDIA GPU."])
    if options.device == "gpu":
        raise Unavailable(f"--device gpu was asked for. {cause}", "leave it out, to try the CPU")
    return None, cause


def _usual_budget(lock: Lock) -> float:
    is_in_place = isinstance(lock, ExistingLock)
    return units.parse_duration(defaults.SELFTEST if is_in_place else defaults.SELFTEST_OF_BUILT)


def _notes(lock: Lock, why_no_gpu: str | None) -> Iterator[str]:
    if why_no_gpu:
        yield f"{why_no_gpu} The trials run on the CPU, and say nothing of a GPU."
    if not lock.framework:
        yield f"{lock.name} has no TensorFlow, PyTorch or JAX, so most trials are left out."


def _folder_of(report: Path) -> Path:
    if report.is_dir() or not report.parent.is_dir():
        raise BadInput(f"the report cannot be written to {report}", "give -o a file in a folder")
    return report.parent


def _only(trials: Sequence[Trial], words: Sequence[str]) -> Sequence[Trial]:
    names = [trial.name for trial in trials]
    for word in words:
        if not any(word in name for name in names):
            raise BadInput(f"--only: no trial has {word!r} in its name", suggest(word, names))
    return [trial for trial in trials if any(word in trial.name for word in words)] or trials


def _build(toolchain: Toolchain, lock: Lock, gpu: Gpu | None) -> None:
    if gpu and isinstance(lock, ManagedLock) and (limit := hardware.limit(lock.summary, gpu)):
        raise BuildFailed(f"{lock.name} cannot run here: {limit.reason}", "name another stack")
    builder = toolchain.builder("gpu" if gpu else "cpu")
    builder.announce([lock])
    with builder.claim(lock):
        builder.build(lock)
