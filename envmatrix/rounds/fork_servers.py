"""Processes that have imported a framework, and give each round a copy of themselves as its worker.

A copy builds its own models, but has its server's address layout. `benchmarks/shared_luck.py`
measures how much of their speed such copies share. That was only done on a CPU, so no GPU gets one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from envmatrix.model.measurement import RoundPlan, Runtime, WorkerSpec
from envmatrix.rounds.worker import Worker

_MOST_COPIES = 8  # so that a long search does not rest on one process's luck
_IMPORTS_FOR_A_NOTE = 2  # a slower start of a user's workload is only told from so many


@dataclass(kw_only=True)
class ForkServer:
    """A server is a worker that has started its framework, and has done nothing else."""

    worker: Worker
    runtime: Runtime
    threads: int | None
    copies: int = 0


class ForkServers:
    """These are the idle servers of one run, at most one for each stack."""

    def __init__(self) -> None:
        self._idle: dict[int, ForkServer] = {}
        self._imports: Counter[int] = Counter()

    def take(self, spec: WorkerSpec, plan: RoundPlan) -> ForkServer | None:
        """The stack's server, if it has one that was started as this round would start it."""
        server = self._idle.pop(spec.stack, None)
        if server and server.threads == plan.threads:
            return server
        if server:
            server.worker.close()
        return None

    def admit(
        self, spec: WorkerSpec, plan: RoundPlan, worker: Worker, runtime: Runtime
    ) -> ForkServer | None:
        """Make a server of a worker that has just imported its framework, if it should be one."""
        self._imports[spec.stack] += 1
        is_built_in = all(workload.is_built_in for workload in plan.workloads)
        if not is_built_in and self._imports[spec.stack] < _IMPORTS_FOR_A_NOTE:
            return None
        if plan.gpu or spec.environment.container or not spec.framework:
            return None
        return ForkServer(worker=worker, runtime=runtime, threads=plan.threads)

    def give_back(self, stack: int, server: ForkServer) -> None:
        if server.copies < _MOST_COPIES:
            self._idle[stack] = server
        else:
            server.worker.close()

    def release(self, keep: Collection[int] = ()) -> None:
        """End the servers of all other stacks. Each holds memory, and its libraries' disk space."""
        for stack in self._idle.keys() - set(keep):
            self._idle.pop(stack).worker.close()
