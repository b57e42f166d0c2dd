"""One command's jobs: submitting them, following them, and telling why one has ended."""

from __future__ import annotations

import os
import shlex
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from envmatrix.errors import Unavailable
from envmatrix.executors.slurm.commands import Controller, Job, Refused
from envmatrix.executors.slurm.spool import Spool
from envmatrix.executors.slurm.stuck_jobs import Prospects
from envmatrix.model.progress import Progress
from envmatrix.store import records
from envmatrix.store.home import Home

_NO_HOME, _NO_PYTHON = 97, 96
_SCRIPT = f"""#!/bin/sh
# NFS may take a moment to show what was just written.
for _ in 1 2 3 4 5; do [ -e {{ticket}} ] && break; sleep 1; done
[ -e {{ticket}} ] || exit {_NO_HOME}
[ -x {{python}} ] || exit {_NO_PYTHON}
exec {{python}} -m envmatrix.executors.slurm.agent {{arguments}} >{{log}} 2>&1
"""
_QUICKEST, _SLOWEST = 2.0, 30.0  # seconds between two looks at the queue
_LONGEST_SILENCE = 900  # of a controller that is being restarted


@dataclass(frozen=True)
class Pilot:
    job: Job
    nodes: tuple[str, ...]  # that it may run on
    has_reported: bool = False

    @property
    def is_running(self) -> bool:
        return self.job.state == "RUNNING"

    @property
    def place(self) -> tuple[str, ...]:
        return (self.job.node,) if self.job.node else self.nodes


class Fleet:
    def __init__(self, controller: Controller, spool: Spool, progress: Progress) -> None:
        self.controller = controller
        self.pilots: dict[str, Pilot] = {}
        self.spool, self._progress = spool, progress
        self._name = f"envmatrix-{spool.path.name}"
        self._prospects = Prospects(controller, self._name)
        self._pause, self._next_look, self._answered = _QUICKEST, 0.0, time.monotonic()
        self._has_jobs = False

    def attach(self) -> None:
        """Take over the jobs of an earlier try of this command."""
        if not (tickets := self.spool.tickets()):
            return
        self._has_jobs = True
        live = {job.ticket: job for job in self.controller.jobs(self._name) if not job.is_finished}
        for ticket, nodes in tickets.items():
            if ticket in live:
                self.pilots[ticket] = Pilot(live[ticket], nodes)
            else:
                self._forget(ticket)
        if self.pilots:
            ids = ", ".join(pilot.job.id for pilot in self.pilots.values())
            self._progress.notice(f"Attaching to the jobs that are still there: {ids}")

    def submit(
        self, nodes: tuple[str, ...], others: Collection[str], wishes: Sequence[str], *flags: str
    ) -> None:
        ticket, spool = os.urandom(6).hex(), self.spool
        spool.issue(ticket, nodes)
        paths = {"ticket": spool.ticket(ticket), "python": sys.executable, "log": spool.log(ticket)}
        script = _SCRIPT.format(
            arguments=shlex.join([str(spool.path), ticket, *flags]),
            **{key: shlex.quote(str(path)) for key, path in paths.items()},
        )
        self._has_jobs = True
        try:
            id = self.controller.submit(
                self._name, ticket, script, wishes, sorted({*others} - {*nodes})
            )
        except Refused:
            self._forget(ticket)
            raise
        self.pilots[ticket] = Pilot(Job(id, ticket, "PENDING", "", ""), nodes)
        self._pause, self._next_look = _QUICKEST, time.monotonic() + _QUICKEST

    def started(self, ticket: str, node: str) -> None:
        """Its own report comes sooner than the next look at the queue."""
        self._update(replace(self.pilots[ticket].job, state="RUNNING", node=node))
        self.pilots[ticket] = replace(self.pilots[ticket], has_reported=True)

    def ended(self, wishes: Sequence[str]) -> Iterator[tuple[Job, list[str]]]:
        """The jobs that have ended, each with the tasks that it had. Mostly it asks nothing."""
        now = time.monotonic()
        if not self.pilots or now < self._next_look:
            return
        self._pause = min(self._pause * 1.3, _SLOWEST)
        self._next_look = now + self._pause
        try:
            listed = {job.ticket: job for job in self.controller.jobs(self._name)}
        except Refused:
            if now - self._answered > _LONGEST_SILENCE:
                raise
            return
        self._answered = now
        for ticket, pilot in list(self.pilots.items()):
            job = listed.get(ticket, replace(pilot.job, state="GONE"))
            # How it ended shows only after COMPLETING, where a dead node may keep it for long.
            is_stuck = job.state == pilot.job.state == "COMPLETING"
            if job.is_finished or is_stuck or job.state in ("GONE", "SUSPENDED"):
                job = replace(job, node=job.node or pilot.job.node)
                self._check_could_start(job)
                yield job, self.retire(ticket)
                continue
            if job.state == "PENDING" and (why := self._prospects.why_never(job, listed, wishes)):
                raise Unavailable(
                    f"Slurm will never start job {job.id}: {why}",
                    "check --partition, --gres, --time, --mem, --account and --sbatch "
                    "against the cluster's limits",
                )
            self._update(job)

    def retire(self, ticket: str) -> list[str]:
        """Gives the tasks that it had, which wait again."""
        with suppress(Refused):  # it has ended already, or will without its ticket
            self.controller.cancel(self._name, self.pilots.pop(ticket).job.id)
        return self._forget(ticket)

    def last_words(self, job: Job) -> str:
        log = self.spool.log(job.ticket)
        return records.last_line(log) if log.exists() else ""

    def summary(self) -> str:
        running = [pilot.job.node for pilot in self.pilots.values() if pilot.is_running]
        queued = [pilot.job for pilot in self.pilots.values() if not pilot.is_running]
        reasons = ", ".join(dict.fromkeys(filter(None, map(_reason, queued))))
        parts = [f"running on {', '.join(running)}"] * bool(running)
        parts += [f"{len(queued)} queued" + f" ({reasons})" * bool(reasons)] * bool(queued)
        return "; ".join(parts)

    def close(self) -> None:
        self.spool.remove()
        try:
            if self._has_jobs:
                self.controller.cancel(self._name)
        except Unavailable as error:
            later = shlex.join(["scancel", *self.controller.selection, f"--name={self._name}"])
            self._progress.notice(f"{error.message}. Later, run: {later}")

    def _update(self, job: Job) -> None:
        pilot = self.pilots[job.ticket]
        if job.state == "RUNNING" and not pilot.is_running:
            self._progress.notice(f"Job {job.id} runs on {job.node}")
            self._prospects.note_start()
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


def _reason(job: Job) -> str:
    return "" if job.reason == "None" else job.reason
