"""The last step of a build: does the stack import, and does its CUDA load?"""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from envmatrix.model.lock import Environment, Lock
from envmatrix.model.measurement import Gpu
from envmatrix.model.results import Build
from envmatrix.rounds import runtime
from envmatrix.rounds.worker import Worker, WorkerFailure
from envmatrix.stacks import catalogue

_TIMEOUT = 600


def check_build(lock: Lock, environment: Environment, gpu: Gpu | None, log: Path) -> Build:
    """This also writes the bytecode of what the framework imports, and of nothing else."""
    image = environment.container.image if environment.container else None
    build = Build(
        stack=lock.summary, device=environment.device, python=environment.python, image=image
    )
    variables = runtime.worker_variables(gpu, threads=None)
    try:
        with closing(Worker(environment, str(log), str(log.parent), variables)) as worker:
            started = runtime.start(
                worker, lock.framework, environment, gpu, log=str(log), timeout=_TIMEOUT
            )
            is_own = lock.framework and catalogue.framework(lock.framework).brings_cuda
            if environment.cuda and not is_own:
                tools = worker.ask("load_cuda", _TIMEOUT, folder=environment.cuda)
                build = replace(build, ptxas=tools["ptxas"], libdevice=tools["libdevice"])
            loaded = runtime.with_libraries(started, worker, environment, _TIMEOUT)
    except WorkerFailure as error:
        return replace(build, failure=error.failure)
    return replace(build, runtime=loaded)
