"""What a job runs: it tells what its node has, and then does tasks until there are no more.

python -m envmatrix.executors.slurm.agent SPOOL TICKET [stay] [cpu]
"""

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
from envmatrix.executors.slurm.spool import Spool, Task, TaskResult
from envmatrix.model.cluster import Site
from envmatrix.model.measurement import Round, RoundPlan
from envmatrix.model.progress import Silent

_IDLE_SECONDS = 600
"""Long enough for the login node to build a stack, or for a lost login to come back."""

_SHORTEST_PAUSE = 0.2
_LONGEST_PAUSE = 3


def serve(spool: Spool, ticket: str, *, on_cpu: bool, stays: bool) -> None:
    """Unless it `stays`, the job ends as soon as it has told what its node has."""
    executor = LocalExecutor(Silent(), on_cpu=on_cpu)

    def current_site() -> Site:
        return replace(executor.site(), node=os.environ["SLURMD_NODENAME"])

    site = current_site()
    spool.report(ticket, site)
    threading.Thread(target=_end_without, args=[spool.ticket(ticket)], daemon=True).start()
    idle_since = time.monotonic()
    while stays:
        idle = time.monotonic() - idle_since
        if idle >= _IDLE_SECONDS:
            return
        if task := spool.take(ticket, site):
            spool.finish(ticket, task, _do(executor, task, current_site()))
            idle_since = time.monotonic()
        else:
            time.sleep(min(_SHORTEST_PAUSE + idle / 20, _LONGEST_PAUSE))


def _do(executor: LocalExecutor, task: Task, site: Site) -> TaskResult:
    if not Path(task.plan.folder).is_dir():
        return TaskResult(
            task.run,
            error=f"{site.node} cannot see the working folder {task.plan.folder}",
            hint="work in a shared one",
        )
    # The plan was made for a GPU like this one, and gets the very one that Slurm gave us.
    plan = replace(task.plan, gpu=None if task.placement.on_cpu else site.gpu)
    try:
        if isinstance(plan, RoundPlan):
            return TaskResult(task.run, round=_run_round(executor, plan, site.node))
        return TaskResult(task.run, inspection=executor.inspect(plan, _ignore_progress))
    except EnvmatrixError as error:
        return TaskResult(task.run, error=f"on {site.node}: {error.message}", hint=error.hint)


def _run_round(executor: LocalExecutor, plan: RoundPlan, node: str) -> Round:
    # Each node has its own logs: appends from two hosts to one file on NFS overwrite each other.
    workers = tuple(
        replace(spec, log=str(Path(spec.log).with_suffix(f".{node}.log"))) for spec in plan.workers
    )
    measured = executor.run_round(replace(plan, workers=workers), _ignore_progress)
    driver = plan.gpu.driver if plan.gpu else None
    placed = tuple(replace(seen, node=node, driver=driver) for seen in measured.measurements)
    return replace(measured, measurements=placed)


def _ignore_progress(doing: str, share: float) -> None:
    pass


def _end_without(ticket: Path) -> None:
    """Slurm cannot end a job whose node has lost its daemon. Workers end when we do."""
    while ticket.exists():
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGKILL)


def main() -> None:
    folder, ticket, *flags = sys.argv[1:]
    try:
        serve(Spool(Path(folder)), ticket, on_cpu="cpu" in flags, stays="stay" in flags)
    except EnvmatrixError as error:
        sys.exit(error.message)


if __name__ == "__main__":
    main()
