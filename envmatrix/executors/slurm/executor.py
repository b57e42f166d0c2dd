"""Handing rounds to the jobs, and keeping enough jobs for them."""

from __future__ import annotations

import itertools
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from envmatrix.errors import BadInput, Unavailable
from envmatrix.executors.slurm import options
from envmatrix.executors.slurm.allotment import allot
from envmatrix.executors.slurm.commands import Controller, Job, Refused
from envmatrix.executors.slurm.job_pool import Fleet
from envmatrix.executors.slurm.nodes import Cluster
from envmatrix.executors.slurm.spool import Done, Placement, Spool, Task
from envmatrix.model import units
from envmatrix.model.cluster import Hosts, Site, SlurmSettings
from envmatrix.model.inspection import Inspection, InspectionPlan
from envmatrix.model.lock import digest
from envmatrix.model.measurement import Round, RoundPlan, WorkerSpec
from envmatrix.model.progress import Progress
from envmatrix.rounds.progress import ProgressCallback
from envmatrix.store import codec, records
from envmatrix.store.build_cache import BuildCache
from envmatrix.store.home import Home

SURVEY_SECONDS = 600

_TRIES = 3
_PAUSE = 0.2


@contextmanager
def connected(
    settings: SlurmSettings,
    build_cache: BuildCache,
    command: str,
    progress: Progress,
    *,
    on_cpu: bool = False,
    preferred_hardware: str | None = None,
) -> Iterator[SlurmExecutor]:
    """However the block ends, its jobs end too. They outlive only a process that is killed, as by
    a lost login, and then the same command finds them again."""
    controller = Controller(options.cluster(settings))
    for attempt in itertools.count():
        key = digest(command, Path.cwd(), build_cache.home.state, attempt)
        with build_cache.if_idle(f"slurm-{key}") as idle:
            if idle:
                spool = Spool(build_cache.home.spools / key)
                fleet = Fleet(controller, spool, progress)
                fleet.attach()
                try:
                    yield SlurmExecutor(
                        settings,
                        build_cache.home,
                        fleet,
                        progress,
                        on_cpu=on_cpu,
                        preferred_hardware=preferred_hardware,
                    )
                finally:
                    fleet.close()
                return


def no_docker() -> BadInput:
    return BadInput("Docker would escape what Slurm allots to a job", "pass --backend apptainer")


class SlurmExecutor:
    is_parallel = True

    def __init__(
        self,
        settings: SlurmSettings,
        home: Home,
        fleet: Fleet,
        progress: Progress,
        *,
        on_cpu: bool = False,
        preferred_hardware: str | None = None,
    ) -> None:
        self._settings = settings
        self._home = home
        self._fleet = fleet
        self._spool = fleet.spool
        self._progress = progress
        self._on_cpu = on_cpu
        self._preferred_hardware = preferred_hardware
        self._most = settings.max_jobs
        self._site: Site | None = None
        self._is_surveyed = False
        self._tries: Counter[str] = Counter()  # of each task
        self._told: set[str] = set()
        self._losses = 0  # jobs that have ended badly since the last result

    def configured(self, *, on_cpu: bool, preferred_hardware: str | None = None) -> SlurmExecutor:
        """A new executor over the same jobs, for a caller that learns these after connecting."""
        return SlurmExecutor(
            self._settings,
            self._home,
            self._fleet,
            self._progress,
            on_cpu=on_cpu,
            preferred_hardware=preferred_hardware,
        )

    @property
    def width(self) -> int:
        return sum(pilot.is_running for pilot in self._fleet.pilots.values())

    def site(self) -> Site:
        """If no node is known yet, a first job finds out, and then stays for the rounds."""
        cluster, target = self._cluster, self._spool.path / "target.json"
        site: Site | None = self._site or codec.restore(Site, records.read(target))
        while not (site := site or cluster.commonest(self._preferred_hardware)):
            self._progress.status(
                f"Waiting for a job to tell what the nodes have: {self._fleet.summary()}"
            )
            if not self._fleet.pilots:
                self._submit(tuple(cluster.usable()), "stay")
            self._follow()
        if not self._site:
            records.write(target, asdict(site))
        self._site = site
        return site

    def sites(self, drivers: Collection[str]) -> list[Site]:
        cluster, need = self._cluster, self._need()
        if drivers and not self._is_surveyed:
            self._is_surveyed = True
            for node, why in self.survey(SURVEY_SECONDS, refresh=False).unseen.items():
                self._progress.notice(f"The driver of {node} is not known: {why}")
        found = (cluster.known.get(node) for node in cluster.usable())
        return [site for site in found if site and need.is_met(site)]

    def survey(self, seconds: float, *, refresh: bool) -> Hosts:
        """A job of a second on each node that is not known, or on all of them."""
        cluster, fleet = self._cluster, self._fleet
        waiting = {node for node in cluster.usable() if refresh or node not in cluster.known}
        asked: Counter[str] = Counter()
        deadline, before = time.monotonic() + seconds, set(fleet.pilots)
        earlier = set(self._spool.reports())
        while waiting and time.monotonic() < deadline:
            busy = {node for pilot in fleet.pilots.values() for node in pilot.place}
            room = max(self._most - len(fleet.pilots), not fleet.pilots.keys() - before)
            for node in [n for n in cluster.usable() if n in waiting - busy][:room]:
                asked[node] += 1
                self._submit((node,))
            self._progress.status(f"Looking at {len(waiting)} more nodes: {fleet.summary()}")
            self._follow()
            for ticket, site in self._spool.reports().items():
                if ticket not in earlier:
                    cluster.remember(site)  # it may have come while we looked at the queue
                    waiting.discard(site.node)
                    if ticket in fleet.pilots.keys() - before:
                        fleet.retire(ticket)
            waiting &= {node for node in cluster.usable() if asked[node] <= _TRIES}
        for ticket in fleet.pilots.keys() - before:
            fleet.retire(ticket)
        late = f"no job ran there within {units.duration(seconds)}"
        unseen = {
            node: late if node in cluster.usable() else f"it is {cluster.state(node)}"
            for node in cluster.allowed
            if node not in cluster.known
        }
        return Hosts(tuple(cluster.known[n] for n in cluster.allowed if n in cluster.known), unseen)

    def resume(self, run: str, tick: ProgressCallback) -> Iterator[Round]:
        own = {}
        for task in self._spool.pending():
            if task.run == run and task.round:
                own[task.id] = task
            else:
                self._spool.drop(task.id)
        for id, done in self._spool.collect():
            own.pop(id, None)
            if done.run == run and done.round:
                yield done.round
        yield from (done.round for _, done in self._await(own, tick) if done.round)

    def run_rounds(
        self, run: str, plans: Sequence[RoundPlan], tick: ProgressCallback
    ) -> Iterator[tuple[int, Round]]:
        tasks = [
            self._put(run, plan.workers, self._need(plan.driver, plan.node), round=plan)
            for plan in plans
        ]
        positions = {task.id: position for position, task in enumerate(tasks)}
        for id, done in self._await({task.id: task for task in tasks}, tick):
            assert done.round
            yield positions[id], done.round

    def inspect(self, plan: InspectionPlan, tick: ProgressCallback) -> Inspection:
        task = self._put("", [plan.worker], self._need(plan.driver), exam=plan)
        ((_, done),) = self._await({task.id: task}, tick)
        assert done.exam
        return done.exam

    @cached_property
    def _cluster(self) -> Cluster:
        return Cluster(self._settings, self._fleet.controller, self._home, self._on_cpu)

    def _need(self, driver: str | None = None, node: str | None = None) -> Placement:
        return Placement(self.site().host.hardware, self._cluster.on_cpu, driver, node)

    def _put(
        self,
        run: str,
        seats: Sequence[WorkerSpec],
        need: Placement,
        round: RoundPlan | None = None,
        exam: InspectionPlan | None = None,
    ) -> Task:
        if any((found := s.environment.container) and found.engine == "docker" for s in seats):
            raise no_docker()
        task = Task(str(time.time_ns()), run, need, round, exam)
        self._spool.put(task)
        return task

    def _await(self, tasks: dict[str, Task], tick: ProgressCallback) -> Iterator[tuple[str, Done]]:
        total = len(tasks)
        while tasks:
            self._tell_of_others()
            self._staff(tasks)
            tick(self._fleet.summary(), 1 - len(tasks) / total)
            self._follow()
            for id, done in self._spool.collect():
                if tasks.pop(id, None):  # a job that was given up may yet answer, after another
                    if done.error:
                        raise Unavailable(done.error, done.hint)
                    self._losses = 0
                    yield id, done

    def _tell_of_others(self) -> None:
        own = self._need().hardware
        for other in {site.host.hardware for site in self._cluster.known.values()} - self._told:
            if other != own:
                self._progress.notice(
                    f"Measuring only on the {own}. For the {other}, use --constraint or --gres"
                )
            self._told.add(other)

    def _staff(self, tasks: dict[str, Task]) -> None:
        """Ask for the jobs that these tasks lack, and let go of those that cannot serve."""
        cluster, fleet = self._cluster, self._fleet
        usable, waiting = cluster.usable(), Counter(task.need for task in tasks.values())

        def suits(need: Placement, node: str) -> bool:
            site = cluster.known.get(node)
            return need.is_met(site) if site else not (need.driver or need.node)

        suitable = {need: [node for node in usable if suits(need, node)] for need in waiting}
        for task in [task for task in tasks.values() if not suitable[task.need]]:
            if task.id in self._spool.taken():  # a node that is being drained ends its job
                continue
            if not task.need.node:
                driver = f" and driver {task.need.driver}" * bool(task.need.driver)
                raise Unavailable(
                    f"no node with the {task.need.hardware}{driver} is up any more", "see `sinfo`"
                )
            self._spool.drop(tasks.pop(task.id).id)
        wanted, busy = (
            {node for own in suitable.values() for node in own},
            self._spool.taken().values(),
        )
        places = [{*pilot.place} for pilot in fleet.pilots.values()]
        lacks = any(
            own and not any(place & {*own} for place in places) for own in suitable.values()
        )
        for ticket, pilot in list(fleet.pilots.items()):
            # One for another driver may be of use again, so it stays while its place is not needed.
            is_alike = any(suits(self._need(), node) for node in pilot.place if node in usable)
            is_in_the_way = (
                lacks and len(fleet.pilots) >= self._most and not wanted & {*pilot.place}
            )
            if ticket not in busy and (is_in_the_way or not is_alike):
                fleet.retire(ticket)
        held = [pilot.place for pilot in fleet.pilots.values()]
        for nodes in allot(waiting, suitable, held, self._most):
            try:
                self._submit(nodes, "stay")
            except Refused as error:
                if not fleet.pilots:
                    raise
                self._most = len(fleet.pilots)
                self._progress.notice(f"Going on with the jobs that there are, as {error.message}")
                return

    def _submit(self, nodes: tuple[str, ...], *flags: str) -> None:
        cluster = self._cluster
        self._fleet.submit(nodes, cluster.listed, cluster.wishes, *flags, *["cpu"] * cluster.on_cpu)

    def _follow(self) -> None:
        time.sleep(_PAUSE)
        if not all(pilot.has_reported for pilot in self._fleet.pilots.values()):
            for ticket, site in self._spool.reports().items():
                if ticket in self._fleet.pilots:
                    self._cluster.remember(site)
                    self._fleet.started(ticket, site.node)
        for job, held in self._fleet.ended(self._cluster.wishes):
            self._cluster.usable(is_stale=True)
            if report := self._spool.reports().get(job.ticket):
                self._cluster.remember(report)
            if held or not (report and job.state in ("COMPLETED", "COMPLETING")):
                self._count_loss(job, held)

    def _count_loss(self, job: Job, held: list[str]) -> None:
        how = f"job {job.id}{f' on {job.node}' * bool(job.node)} ended as {job.state}"
        how += f": {words}" if (words := self._fleet.last_words(job)) else ""
        self._tries.update(held)
        self._losses += 1
        if any(self._tries[id] >= _TRIES for id in held) or self._losses >= _TRIES * self._most:
            hints = {"TIMEOUT": "raise --time", "OUT_OF_MEMORY": "raise --mem"}
            hint = f"{hints.get(job.state, 'try again later')}; the finished rounds are kept"
            raise Unavailable(f"gave up after {_TRIES} tries, of which the last {how}", hint)
        self._progress.notice(f"The {how}; trying again")
