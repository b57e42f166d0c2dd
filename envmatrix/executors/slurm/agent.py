"""What a job runs: it tells what its node has, and then does tasks until there are no more."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

from envmatrix.errors import EnvmatrixError
from envmatrix.executors.local import LocalExecutor
from envmatrix.executors.slurm.spool import Done, Spool, Task
from envmatrix.model.cluster import Site
from envmatrix.model.measurement import RoundPlan
from envmatrix.model.progress import Silent

IDLE_SECONDS = 600
"""Long enough for the login node to build a stack, or for a lost login to come back."""

_PAUSE = 0.2


def serve(spool: Spool, ticket: str, on_cpu: bool, stays: bool) -> None:
    executor = LocalExecutor(Silent(), on_cpu=on_cpu)

    def look() -> Site:
        return replace(executor.site(), node=os.environ["SLURMD_NODENAME"])

    site = look()
    spool.report(ticket, site)
    threading.Thread(target=_end_without, args=[spool.ticket(ticket)], daemon=True).start()
    busy = time.monotonic()
    while stays and (idle := time.monotonic() - busy) < IDLE_SECONDS:
        if task := spool.take(ticket, site):
            spool.finish(ticket, task, _do(executor, task, look()))
            busy = time.monotonic()
        else:
            time.sleep(min(_PAUSE + idle / 20, 3))


def _do(executor: LocalExecutor, task: Task, site: Site) -> Done:
    """The plan was made for a GPU like this one, and gets the very one that Slurm gave us."""
    gpu = None if task.need.on_cpu else site.gpu
    folder = (task.round or task.exam).folder  # type: ignore[union-attr]
    if not Path(folder).is_dir():
        return Done(
            task.run,
            error=f"{site.node} cannot see the working folder {folder}",
            hint="work in a shared one",
        )
    try:
        if task.exam:
            return Done(task.run, exam=executor.inspect(replace(task.exam, gpu=gpu), _quiet))
        assert task.round
        measured = executor.run_round(
            _logging_apart(replace(task.round, gpu=gpu), site.node), _quiet
        )
    except EnvmatrixError as error:
        return Done(task.run, error=f"on {site.node}: {error.message}", hint=error.hint)
    driver = gpu.driver if gpu else None
    seen = tuple(replace(m, node=site.node, driver=driver) for m in measured.measurements)
    return Done(task.run, replace(measured, measurements=seen))


def _logging_apart(plan: RoundPlan, node: str) -> RoundPlan:
    """Appends from two hosts to one file on NFS overwrite each other."""
    seats = (replace(s, log=str(Path(s.log).with_suffix(f".{node}.log"))) for s in plan.workers)
    return replace(plan, workers=tuple(seats))


def _quiet(doing: str, done: float) -> None:
    pass


def _end_without(ticket: Path) -> None:
    """Slurm cannot end a job whose node has lost its daemon. Workers end when we do."""
    while ticket.exists():
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    try:
        serve(Spool(Path(sys.argv[1])), sys.argv[2], "cpu" in sys.argv[3:], "stay" in sys.argv[3:])
    except EnvmatrixError as error:
        sys.exit(error.message)
