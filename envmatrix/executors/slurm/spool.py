"""The folder through which a command and its jobs talk. Every change to it is one rename.

A ticket is our own name for a job, which it has before Slurm has given it an id.

tickets/TICKET       a job goes on only while this is there
seen/TICKET.json     what its node has
todo/TASK.json       waits for a job
taken/TICKET.TASK    is being done
done/TASK.json
logs/TICKET.log
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from envmatrix.model import versions
from envmatrix.model.cluster import Site
from envmatrix.model.inspection import Inspection, InspectionPlan
from envmatrix.model.measurement import Round, RoundPlan
from envmatrix.store import codec, records


@dataclass(frozen=True, kw_only=True)
class Placement:
    """A placement says which nodes a task may run on."""

    hardware: str
    on_cpu: bool
    driver: str | None = None
    node: str | None = None
    minimum_cuda: str | None = None  # that its driver must support

    def allows(self, site: Site) -> bool:
        hardware = site.host.cpu if self.on_cpu else site.host.hardware
        is_there = self.node in (None, site.node) and site.has_driver(self.driver)
        return hardware == self.hardware and is_there and self._has_cuda(site)

    def _has_cuda(self, site: Site) -> bool:
        supported = site.gpu.cuda if site.gpu else None
        if not (self.minimum_cuda and supported):
            return True
        return versions.at_least(supported, self.minimum_cuda)


@dataclass(frozen=True)
class Task:
    """A task is a round or an inspection that waits for a job, or is being done by one."""

    id: str  # tasks are taken in this order
    run: str  # the one that may resume it; empty for an inspection
    placement: Placement
    plan: RoundPlan | InspectionPlan


@dataclass(frozen=True)
class TaskResult:
    """A result holds a round, an inspection, or else an error that ends the command."""

    run: str
    round: Round | None = None
    inspection: Inspection | None = None
    error: str | None = None
    hint: str | None = None


class Spool:
    """The command puts tasks into the spool, and its jobs take them and leave their results."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._tasks: dict[str, Task] = {}  # those that were read, which never change

    def ticket(self, name: str) -> Path:
        return self.path / "tickets" / name

    def log(self, ticket: str) -> Path:
        return self.path / "logs" / f"{ticket}.log"

    def tickets(self) -> dict[str, tuple[str, ...]]:
        """Each ticket, with the nodes that its job may run on."""
        found = ((path.name, records.read(path)) for path in self._listed("tickets"))
        return {name: tuple(record["nodes"]) for name, record in found if record}

    def issue(self, ticket: str, nodes: tuple[str, ...]) -> None:
        for folder in ("logs", "seen", "todo", "taken", "done"):
            (self.path / folder).mkdir(parents=True, exist_ok=True)
        records.write(self.ticket(ticket), {"nodes": nodes})

    def report(self, ticket: str, site: Site) -> None:
        records.write(self.path / "seen" / f"{ticket}.json", asdict(site))

    def reports(self) -> dict[str, Site]:
        """What each job has told of its node, by ticket."""
        found = ((path.stem, records.read(path)) for path in self._listed("seen"))
        return {ticket: codec.restore(Site, record) for ticket, record in found if record}

    def put(self, task: Task) -> None:
        records.write(self._todo(task.id), _task_record(task))

    def take(self, ticket: str, site: Site) -> Task | None:
        """Claim the first waiting task that may run at this site."""
        for path in self._listed("todo"):
            task = self._task(path.stem, path)
            if task and task.placement.allows(site):
                taken = self._taken(ticket, task.id)
                with suppress(FileNotFoundError):  # another job was quicker
                    path.rename(taken)
                # By the file, and not by the rename: NFS may report a failure for its own retry.
                if taken.exists():
                    return task
        return None

    def finish(self, ticket: str, task: Task, result: TaskResult) -> None:
        records.write(self.path / "done" / f"{task.id}.json", _result_record(result))
        self._taken(ticket, task.id).unlink(missing_ok=True)

    def taken(self) -> dict[str, str]:
        """The ticket that has each task, by the task's id."""
        return {path.suffix[1:]: path.stem for path in self._listed("taken")}

    def give_back(self, ticket: str) -> list[str]:
        """Let a job's tasks wait again. Gives their ids."""
        held = [task_id for task_id, holder in self.taken().items() if holder == ticket]
        for task_id in held:
            with suppress(FileNotFoundError):
                self._taken(ticket, task_id).rename(self._todo(task_id))
        return held

    def pending(self) -> list[Task]:
        """The tasks that wait, and those that are being done."""
        tasks = [self._task(path.stem, path) for path in self._listed("todo")]
        tasks += [self._task(path.suffix[1:], path) for path in self._listed("taken")]
        return [task for task in tasks if task]

    def drop(self, task_id: str) -> None:
        self._todo(task_id).unlink(missing_ok=True)

    def collect(self) -> Iterator[tuple[str, TaskResult]]:
        """The new results, each with its task's id.

        Each is removed first: a round that is lost does less harm than one counted twice.
        """
        for path in self._listed("done"):
            record = records.read(path)
            path.unlink()
            self.drop(path.stem)
            if record:
                yield path.stem, _result_from(record)

    def remove(self) -> None:
        for folder in (self.path / "tickets", self.path):
            shutil.rmtree(folder, ignore_errors=True)

    def _todo(self, task_id: str) -> Path:
        return self.path / "todo" / f"{task_id}.json"

    def _taken(self, ticket: str, task_id: str) -> Path:
        return self.path / "taken" / f"{ticket}.{task_id}"

    def _task(self, task_id: str, path: Path) -> Task | None:
        if task_id not in self._tasks:
            record = records.read(path)
            if not record:
                return None
            self._tasks[task_id] = _task_from(record)
        return self._tasks[task_id]

    def _listed(self, folder: str) -> list[Path]:
        return sorted((self.path / folder).glob("[!.]*"))


# The stored forms. Jobs outlive the command that started them, so these keys cannot change.


def _task_record(task: Task) -> dict[str, Any]:
    record = {"id": task.id, "run": task.run, "need": asdict(task.placement)}
    if isinstance(task.plan, RoundPlan):
        return record | {"round": _renamed(asdict(task.plan), "workers", "seats"), "exam": None}
    return record | {"round": None, "exam": _renamed(asdict(task.plan), "worker", "seat")}


def _task_from(record: dict[str, Any]) -> Task:
    plan: RoundPlan | InspectionPlan
    if record["round"]:
        plan = codec.restore(RoundPlan, _renamed(record["round"], "seats", "workers"))
    else:
        plan = codec.restore(InspectionPlan, _renamed(record["exam"], "seat", "worker"))
    return Task(record["id"], record["run"], codec.restore(Placement, record["need"]), plan)


def _result_record(result: TaskResult) -> dict[str, Any]:
    return _renamed(asdict(result), "inspection", "exam")


def _result_from(record: dict[str, Any]) -> TaskResult:
    return codec.restore(TaskResult, _renamed(record, "exam", "inspection"))


def _renamed(record: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    return {(new if key == old else key): value for key, value in record.items()}
