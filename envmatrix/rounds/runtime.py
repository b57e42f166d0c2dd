"""Starting the framework in a worker, and asking what it really loaded."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from envmatrix.model.image import ROOT
from envmatrix.model.lock import Environment
from envmatrix.model.measurement import Failure, Gpu, Runtime
from envmatrix.rounds.worker import Worker, WorkerFailure

_THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_GPU_TROUBLE = re.compile(
    r"Could not load dynamic library '(?!libnvinfer)[^']*'|failed call to cuInit.*"
    r"|Cannot dlopen some GPU libraries|Ignoring visible gpu device.*"
    r"|CUDA initialization: .*|An NVIDIA GPU may be present.*"
)


def worker_variables(gpu: Gpu | None, threads: int | None) -> dict[str, str]:
    variables = {"KERAS_BACKEND": "tensorflow", "PYTHONHASHSEED": "0", "PYTHONFAULTHANDLER": "1"}
    if gpu:
        variables |= {"CUDA_VISIBLE_DEVICES": gpu.selector, "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
        # Newer releases name a library that they could not load only at this level.
        variables["TF_CPP_VMODULE"] = "dso_loader=1"
        variables["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    return variables | (dict.fromkeys(_THREAD_POOLS, str(threads)) if threads else {})


def start(
    worker: Worker,
    framework: str | None,
    environment: Environment,
    gpu: Gpu | None,
    *,
    log: str,
    timeout: float,
    threads: int | None = None,
    memory: int | None = None,
) -> Runtime:
    """Import the framework. If it cannot see the `gpu` that it should use, that is a failure."""
    try:
        reply = worker.ask(
            "start",
            timeout,
            framework=framework,
            device=environment.device,
            threads=threads,
            memory=memory,
        )
    except WorkerFailure as error:
        if error.failure.kind in ("error", "crash"):
            error.failure = replace(error.failure, kind="import")
        raise
    if gpu and reply["gpus"] == []:
        trouble = _GPU_TROUBLE.search(Path(log).read_text(errors="replace"))
        reason = f"it does not see the {gpu.name}" + (f": {trouble[0]}" if trouble else "")
        raise WorkerFailure(Failure("cpu-fallback", reason, log), fatal=True)
    return Runtime(
        device="cpu" if reply["gpus"] == [] else environment.device,
        gpu=next(iter(reply["gpus"] or ()), None),
        framework=reply["framework"],
        driver=gpu.driver if gpu else None,
        import_seconds=reply["import_seconds"],
    )


def with_libraries(
    runtime: Runtime, worker: Worker, environment: Environment, timeout: float
) -> Runtime:
    reply = worker.ask("loaded", timeout)
    links = Path(environment.cuda).glob("lib/*") if environment.cuda else ()
    ours = {str(link.resolve()) for link in links}
    if environment.container:
        ours = {path for path in reply["libraries"] if path.startswith(f"{ROOT}/")}
    foreign = [
        path
        for path in reply["libraries"]
        if environment.cuda and path not in ours and not Path(path).name.startswith("libcuda.")
    ]
    return replace(
        runtime,
        cuda=reply["cuda"],
        cudnn=reply["cudnn"],
        driver=runtime.driver or reply["driver"],
        libraries=tuple(Path(path).name for path in reply["libraries"]),
        foreign=tuple(foreign),
    )
