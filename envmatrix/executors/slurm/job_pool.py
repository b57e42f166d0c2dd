"""One command's jobs: submitting them, following them, and telling why one has ended."""

from __future__ import annotations

import os
import shlex
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from envmatrix.errors import Unavailable
from envmatrix.executors.slurm.commands import Controller, Job, SlurmRefused
from envmatrix.executors.slurm.nodes import ClusterNodes
from envmatrix.executors.slurm.spool import Spool
from envmatrix.executors.slurm.stuck_jobs import StuckJobDetector
from envmatrix.model.progress import Progress
from envmatrix.store import logs
from envmatrix.store.home import Home

TRIES = 3

# The exit statuses of a job whose agent could not start.
_NO_HOME = 97
_NO_PYTHON = 96
_SCRIPT = f"""#!/bin/sh
# NFS may take a moment to show what was just written.
for _ in 1 2 3 4 5; do [ -e {{ticket}} ] && break; sleep 1; done
[ -e {{ticket}} ] || exit {_NO_HOME}
[ -x {{python}} ] || exit {_NO_PYTHON}
exec {{python}} -m envmatrix.executors.slurm.agent {{arguments}} >{{log}} 2>&1
"""
_SPOOL_PAUSE = 0.2  # seconds between two looks at the spool
_SHORTEST_QUEUE_PAUSE = 2.0
_LONGEST_QUEUE_PAUSE = 30.0
_LONGEST_SILENCE = 900  # of a controller that is being restarted
_HINTS = {"TIMEOUT": "raise --time", "OUT_OF_MEMORY": "raise --mem"}


@dataclass(frozen=True)
class PilotJob:
    """A pilot job is one of ours, queued or running, whose agent takes tasks from the spool."""

    job: Job
    allowed_nodes: tuple[str, ...]
    has_reported: bool = False  # its agent has told what the node has

    @property
    def is_running(self) -> bool:
        return self.job.state == "RUNNING"

    @property
    def nodes(self) -> tuple[str, ...]:
        """The node that it runs on, or until then all those that it may get."""
        return (self.job.node,) if self.job.node else self.allowed_nodes


class JobPool:
    """The pool holds one command's pilot jobs, and gives up when too many of them are lost."""

    def __init__(
        self, controller: Controller, spool: Spool, progress: Progress, *, max_jobs: int
    ) -> None:
        self.controller = controller
        self.spool = spool
        self.max_jobs = max_jobs
        self.pilots: dict[str, PilotJob] = {}  # by ticket
        self._progress = progress
        self._name = f"envmatrix-{spool.path.name}"
        self._stuck_jobs = StuckJobDetector(controller, self._name)
        self._queue_pause = _SHORTEST_QUEUE_PAUSE
        self._next_look = 0.0
        self._answered_at = time.monotonic()
        self._has_jobs = False
        self._tries: Counter[str] = Counter()  # of each task
        self._losses = 0  # jobs that have ended badly since the last result

    def attach(self) -> None:
        """Take over the jobs of an earlier try of this command."""
        tickets = self.spool.tickets()
        if not tickets:
            return
        self._has_jobs = True
        live = {job.ticket: job for job in self.controller.jobs(self._name) if not job.is_finished}
        for ticket, allowed_nodes in tickets.items():
            if ticket in live:
                self.pilots[ticket] = PilotJob(live[ticket], allowed_nodes)
            else:
                self._forget(ticket)
        if self.pilots:
            ids = ", ".join(pilot.job.id for pilot in self.pilots.values())
            self._progress.notice(f"Attaching to the jobs that are still there: {ids}")

    def submit(self, allowed_nodes: tuple[str, ...], nodes: ClusterNodes, *, stays: bool) -> None:
        """A job that `stays` takes tasks. Any other only tells what its node has."""
        ticket = os.urandom(6).hex()
        self.spool.issue(ticket, allowed_nodes)
        script = self._script(ticket, stays=stays, on_cpu=nodes.on_cpu)
        others = sorted(set(nodes.listed) - set(allowed_nodes))
        self._has_jobs = True
        try:
            job_id = self.controller.submit(
                self._name, ticket, script, nodes.sbatch_arguments, exclude=others
            )
        except SlurmRefused:
            self._forget(ticket)
            raise
        self.pilots[ticket] = PilotJob(Job(id=job_id, ticket=ticket), allowed_nodes)
        self._queue_pause = _SHORTEST_QUEUE_PAUSE
        self._next_look = time.monotonic() + _SHORTEST_QUEUE_PAUSE

    def follow(self, nodes: ClusterNodes) -> None:
        """Wait a moment, and take in what has happened: jobs that have started, or ended."""
        time.sleep(_SPOOL_PAUSE)
        # A job's own report comes sooner than the next look at the queue.
        if not all(pilot.has_reported for pilot in self.pilots.values()):
            for ticket, site in self.spool.reports().items():
                if ticket in self.pilots:
                    nodes.remember(site)
                    self._update(replace(self.pilots[ticket].job, state="RUNNING", node=site.node))
                    self.pilots[ticket] = replace(self.pilots[ticket], has_reported=True)
        for job in self._ended(nodes.sbatch_arguments):
            self._check_could_start(job)
            task_ids = self.retire(job.ticket)
            nodes.refresh()
            report = self.spool.reports().get(job.ticket)
            if report:
                nodes.remember(report)
            has_ended_well = report and job.state in ("COMPLETED", "COMPLETING")
            if task_ids or not has_ended_well:
                self._count_loss(job, task_ids)

    def note_result(self) -> None:
        """A task was done, so the jobs that were lost before it no longer count."""
        self._losses = 0

    def retire(self, ticket: str) -> list[str]:
        """Cancel a job. Gives the ids of the tasks that it had, which wait again."""
        pilot = self.pilots.pop(ticket)
        with suppress(SlurmRefused):  # it has ended already, or will without its ticket
            self.controller.cancel(self._name, pilot.job.id)
        return self._forget(ticket)

    def summary(self) -> str:
        running = [pilot.job.node for pilot in self.pilots.values() if pilot.is_running]
        queued = [pilot.job for pilot in self.pilots.values() if not pilot.is_running]
        distinct_reasons = dict.fromkeys(_reason(job) for job in queued if _reason(job))
        parts = []
        if running:
            parts.append(f"running on {', '.join(running)}")
        if distinct_reasons:
            parts.append(f"{len(queued)} queued ({', '.join(distinct_reasons)})")
        elif queued:
            parts.append(f"{len(queued)} queued")
        return "; ".join(parts)

    def close(self) -> None:
        self.spool.remove()
        try:
            if self._has_jobs:
                self.controller.cancel(self._name)
        except Unavailable as error:
            later = shlex.join(["scancel", *self.controller.selection, f"--name={self._name}"])
            self._progress.notice(f"{error.message}. Later, run: {later}")

    def _script(self, ticket: str, *, stays: bool, on_cpu: bool) -> str:
        arguments = [str(self.spool.path), ticket]
        if stays:
            arguments.append("stay")
        if on_cpu:
            arguments.append("cpu")
        return _SCRIPT.format(
            arguments=shlex.join(arguments),
            ticket=shlex.quote(str(self.spool.ticket(ticket))),
            python=shlex.quote(sys.executable),
            log=shlex.quote(str(self.spool.log(ticket))),
        )

    def _ended(self, sbatch_arguments: Sequence[str]) -> Iterator[Job]:
        """The jobs that have ended, if it is time for another look at the queue."""
        now = time.monotonic()
        if not self.pilots or now < self._next_look:
            return
        self._queue_pause = min(self._queue_pause * 1.3, _LONGEST_QUEUE_PAUSE)
        self._next_look = now + self._queue_pause
        try:
            listed = {job.ticket: job for job in self.controller.jobs(self._name)}
        except SlurmRefused:
            if now - self._answered_at > _LONGEST_SILENCE:
                raise
            return
        self._answered_at = now
        for ticket, pilot in list(self.pilots.items()):
            job = listed.get(ticket, replace(pilot.job, state="GONE"))
            # How it ended shows only after COMPLETING, where a dead node may keep it for long.
            is_lingering = job.state == pilot.job.state == "COMPLETING"
            if job.is_finished or is_lingering or job.state in ("GONE", "SUSPENDED"):
                yield replace(job, node=job.node or pilot.job.node)
                continue
            if job.state == "PENDING":
                why = self._stuck_jobs.why_never(job, listed, sbatch_arguments)
                if why:
                    raise Unavailable(
                        f"Slurm will never start job {job.id}: {why}",
                        "check --partition, --gres, --time, --mem, --account and --sbatch "
                        "against the cluster's limits",
                    )
            self._update(job)

    def _update(self, job: Job) -> None:
        pilot = self.pilots[job.ticket]
        if job.state == "RUNNING" and not pilot.is_running:
            self._progress.notice(f"Job {job.id} runs on {job.node}")
            self._stuck_jobs.note_start()
        elif job.state == "PENDING" and _reason(job) not in ("", _reason(pilot.job)):
            self._progress.notice(f"Job {job.id} is queued: {job.reason}")
        self.pilots[job.ticket] = replace(pilot, job=job)

    def _forget(self, ticket: str) -> list[str]:
        self.spool.ticket(ticket).unlink(missing_ok=True)
        return self.spool.give_back(ticket)

    def _check_could_start(self, job: Job) -> None:
        if job.ticket in self.spool.reports():
            return
        code = self.controller.exit_code(job.id)
        if code == _NO_HOME:
            raise Unavailable(
                f"{job.node} cannot see envmatrix's home, {Home.default().state.parent}",
                "set ENVMATRIX_HOME to a folder that the nodes share",
            )
        if code == _NO_PYTHON:
            hint = "install envmatrix in a folder that the nodes share"
            raise Unavailable(f"{job.node} cannot see envmatrix's Python, {sys.executable}", hint)

    def _count_loss(self, job: Job, task_ids: list[str]) -> None:
        where = f" on {job.node}" if job.node else ""
        how = f"job {job.id}{where} ended as {job.state}"
        log = self.spool.log(job.ticket)
        last_line = logs.last_line(log) if log.exists() else ""
        if last_line:
            how += f": {last_line}"
        self._tries.update(task_ids)
        self._losses += 1
        is_task_hopeless = any(self._tries[task_id] >= TRIES for task_id in task_ids)
        if is_task_hopeless or self._losses >= TRIES * self.max_jobs:
            hint = f"{_HINTS.get(job.state, 'try again later')}; the finished rounds are kept"
            raise Unavailable(f"gave up after {TRIES} tries, of which the last {how}", hint)
        self._progress.notice(f"The {how}; trying again")


def _reason(job: Job) -> str:
    return "" if job.reason == "None" else job.reason
