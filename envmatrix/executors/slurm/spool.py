"""The folder through which a command and its jobs talk. Every step is one rename.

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
from typing import Any, TypeVar

from envmatrix.model.cluster import Site
from envmatrix.model.inspection import Inspection, InspectionPlan
from envmatrix.model.measurement import Round, RoundPlan
from envmatrix.store import codec, records

T = TypeVar("T")


@dataclass(frozen=True)
class Placement:
    """Where a task may run."""

    hardware: str
    on_cpu: bool
    driver: str | None = None
    node: str | None = None

    def is_met(self, site: Site) -> bool:
        hardware = site.host.cpu if self.on_cpu else site.host.hardware
        is_there = self.node in (None, site.node) and site.has_driver(self.driver)
        return hardware == self.hardware and is_there


@dataclass(frozen=True)
class Task:
    id: str  # they are taken in this order
    run: str
    need: Placement
    round: RoundPlan | None = None
    exam: InspectionPlan | None = None


@dataclass(frozen=True)
class Done:
    run: str
    round: Round | None = None
    exam: Inspection | None = None
    error: str | None = None
    hint: str | None = None


class Spool:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._tasks: dict[str, Task] = {}

    def ticket(self, name: str) -> Path:
        return self.path / "tickets" / name

    def log(self, ticket: str) -> Path:
        return self.path / "logs" / f"{ticket}.log"

    def tickets(self) -> dict[str, tuple[str, ...]]:
        """Each with the nodes that its job may run on."""
        found = ((path.name, records.read(path)) for path in self._listed("tickets"))
        return {name: tuple(record["nodes"]) for name, record in found if record}

    def issue(self, ticket: str, nodes: tuple[str, ...]) -> None:
        for folder in ("logs", "seen", "todo", "taken", "done"):
            (self.path / folder).mkdir(parents=True, exist_ok=True)
        records.write(self.ticket(ticket), {"nodes": nodes})

    def report(self, ticket: str, site: Site) -> None:
        records.write(self.path / "seen" / f"{ticket}.json", asdict(site))

    def reports(self) -> dict[str, Site]:
        return {path.stem: site for path in self._listed("seen") if (site := _read(Site, path))}

    def put(self, task: Task) -> None:
        records.write(self.path / "todo" / f"{task.id}.json", _stored_task(task))

    def take(self, ticket: str, site: Site) -> Task | None:
        for path in self._listed("todo"):
            if (task := self._task(path.stem, path)) and task.need.is_met(site):
                with suppress(FileNotFoundError):  # another job was quicker
                    path.rename(self.path / "taken" / f"{ticket}.{task.id}")
                # By the file, and not by the rename: NFS may report a failure for its own retry.
                if (self.path / "taken" / f"{ticket}.{task.id}").exists():
                    return task
        return None

    def finish(self, ticket: str, task: Task, done: Done) -> None:
        records.write(self.path / "done" / f"{task.id}.json", asdict(done))
        (self.path / "taken" / f"{ticket}.{task.id}").unlink(missing_ok=True)

    def taken(self) -> dict[str, str]:
        """The ticket that has each task."""
        return {path.suffix[1:]: path.stem for path in self._listed("taken")}

    def give_back(self, ticket: str) -> list[str]:
        held = [id for id, holder in self.taken().items() if holder == ticket]
        for id in held:
            with suppress(FileNotFoundError):
                (self.path / "taken" / f"{ticket}.{id}").rename(self.path / "todo" / f"{id}.json")
        return held

    def pending(self) -> list[Task]:
        paths = [(path.stem, path) for path in self._listed("todo")]
        paths += [(path.suffix[1:], path) for path in self._listed("taken")]
        return [task for id, path in paths if (task := self._task(id, path))]

    def drop(self, id: str) -> None:
        (self.path / "todo" / f"{id}.json").unlink(missing_ok=True)

    def collect(self) -> Iterator[tuple[str, Done]]:
        """Each is removed first: a round that is lost does less harm than one counted twice."""
        for path in self._listed("done"):
            done = _read(Done, path)
            path.unlink()
            self.drop(path.stem)
            if done:
                yield path.stem, done

    def remove(self) -> None:
        for folder in (self.path / "tickets", self.path):
            shutil.rmtree(folder, ignore_errors=True)

    def _task(self, id: str, path: Path) -> Task | None:
        if id not in self._tasks and (task := _read_task(path)):
            self._tasks[id] = task
        return self._tasks.get(id)

    def _listed(self, folder: str) -> list[Path]:
        return sorted((self.path / folder).glob("[!.]*"))


def _stored_task(task: Task) -> dict[str, Any]:
    record = asdict(task)
    if task.round:
        record["round"]["seats"] = record["round"].pop("workers")
    if task.exam:
        record["exam"]["seat"] = record["exam"].pop("worker")
    return record


def _read_task(path: Path) -> Task | None:
    if (record := records.read(path)) is None:
        return None
    if record["round"]:
        record["round"]["workers"] = record["round"].pop("seats")
    if record["exam"]:
        record["exam"]["worker"] = record["exam"].pop("seat")
    return codec.restore(Task, record)


def _read(kind: type[T], path: Path) -> T | None:
    return codec.restore(kind, records.read(path))
