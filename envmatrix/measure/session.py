"""Turning requests for rounds into evidence, which is on disk as soon as it is made."""

from __future__ import annotations

import datetime
import math
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, astuple, replace
from pathlib import Path

from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.symptom import OutOfBudget
from envmatrix.analysis.timings import rounds_wanted, timings
from envmatrix.errors import BadInput, Unavailable
from envmatrix.measure import caveats, workloads
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.plans import Plans
from envmatrix.measure.scheduler import Group, Scheduler
from envmatrix.measure.stack_pool import StackPool
from envmatrix.model import units
from envmatrix.model.inspection import Inspection
from envmatrix.model.lock import Environment, digest
from envmatrix.model.measurement import (
    Conditions,
    Measurement,
    Round,
    RoundRequest,
    Workload,
)
from envmatrix.model.results import Table
from envmatrix.report import layout
from envmatrix.rounds.progress import ProgressCallback
from envmatrix.store.runs import RunFolder, open_run
from envmatrix.workflows.workspace import Workspace

_MOST_SPARE = 3  # rounds of one comparison at once
_MOST_REPEATS = 3  # of disturbed rounds, in a whole run


@contextmanager
def open_session(
    workspace: Workspace,
    pool: StackPool,
    method: BenchmarkOptions,
    command: str,
    *,
    first: Iterable[int],
    essential: Collection[int],
    question: object,
) -> Iterator[Session]:
    """Resolve the `first` stacks, and resume the run that asked the same here, if there is one."""
    if workspace.device == "gpu" and not workspace.gpu:
        raise Unavailable(
            f"--device gpu was asked for, "
            f"but {workspace.site.node if workspace.cluster else 'this host'} shows no NVIDIA GPU",
            "check nvidia-smi and CUDA_VISIBLE_DEVICES, or --gres in a job; or pass --device cpu",
        )
    plain = next((s for s in pool.stacks.values() if not s.framework and not s.origin), None)
    if plain and any(workload.is_built_in for workload in method.workloads):
        raise BadInput(
            f"{plain.name} has no framework for the standard benchmark",
            "pass --workload FILE, or a command after --",
        )
    pool.resolve(first, essential)
    gpu, site = workspace.gpu, workspace.site
    here = [site.node, gpu and (gpu.name, gpu.selector, gpu.driver)]
    identity = digest(
        [*(["cluster", site.host.hardware] if workspace.cluster else here), Path.cwd()],
        [stack.name for stack in pool.stacks.values()],
        [pool.identity(lock) for _, lock in sorted(pool.locks.items())],
        [astuple(method), workloads.fingerprint(method.workloads), question],
        [workspace.backend_name, workspace.imaging.identity],
    )
    try:
        with open_run(workspace.build_cache, command, identity) as folder:
            yield Session(workspace, pool, method, folder)
    finally:
        pool.release()


class Session:
    def __init__(
        self, workspace: Workspace, pool: StackPool, method: BenchmarkOptions, folder: RunFolder
    ) -> None:
        self.pool = pool
        self.method = method
        self.folder = folder
        self.plans = Plans(workspace, pool, method, folder)
        self.budget = math.inf  # seconds of measuring, after which no round starts
        self.purpose = ""  # what the rounds are for, in their progress lines
        self._workspace, self._executor, site = workspace, workspace.executor, workspace.site
        self._scheduler = Scheduler(
            pool, method, site.workers_on_gpu if site.gpu else site.workers_on_cpu
        )
        self._started = time.monotonic()
        self._pace: float | None = None  # seconds for each case in each stack
        self._warnings: dict[str, None] = {}
        self._repeats = 0

        earlier = folder.rounds()
        self.evidence = Evidence(earlier)
        self.conditions: list[Conditions] = [r.conditions for r in earlier if r.conditions]
        self._played = len(earlier)
        self.spent = sum(measured.seconds for measured in earlier)
        pool.remember(folder.stacks())
        if earlier:
            workspace.progress.notice(f"Resuming run {folder.path.name} after round {len(earlier)}")
        for measured in self._executor.resume(folder.path.name, self._ticker("Earlier rounds")):
            if self._counts(measured, 0) and not _ran_short(measured):
                folder.add_round(measured)
                self.evidence.add(measured)

    @property
    def only_alone(self) -> bool:
        return self._scheduler.only_alone

    def ask(self, *requests: RoundRequest, rounds_after: int = 0, exactly: bool = False) -> None:
        """Play one round for the first request, and for all others that can share it.

        A cluster gets all the requests, and the rounds that are sure to come after, at once. Jobs
        that would stand idle play a few more, unless `exactly` these are wanted.
        """
        if self.spent >= self.budget:
            raise OutOfBudget
        pool, executor = self.pool, self._executor
        pool.resolve(stack for request in requests for stack in request.stacks)
        groups = self._scheduler.seat(requests, only_first=not executor.is_parallel)
        # Everything is built before anything is timed.
        seated = dict.fromkeys(stack for group in groups for stack in group.cases)
        built = pool.build([stack for stack in seated if stack not in pool.failures])
        for number in built:
            self.folder.add_stack(number, pool.identity(pool.locks[number]), pool.summary(number))
        for group in (group for group in groups if not group.cases.keys() & built):
            self.evidence.add(Round(self._unbuilt(group, built), group.alone))
        if not (groups := [group for group in groups if group.cases.keys() & built]):
            return
        if executor.is_parallel:
            spare = 0 if exactly else min(executor.width // len(groups), _MOST_SPARE)
            groups, rounds_left = groups * max(1 + rounds_after, spare), 0.0
        else:
            wanted = {(s, c) for r in requests for s in r.stacks for c in self.method.cases(r)}
            rounds_left = (1 + rounds_after) * len(wanted) / sum(
                map(len, groups[0].cases.values())
            ) - 1
        self._play(groups, built, rounds_left)

    def measure(self, stacks: Sequence[int], workloads: Sequence[str], rounds: int) -> None:
        """Until each has had so many rounds, or is known to fail."""
        evidence, method = self.evidence, self.method
        while wanted := rounds_wanted(evidence, stacks, workloads, method.precision, rounds):
            played = len(evidence.sightings(wanted[0].stacks[0], method.cases(wanted[0])[0]))
            self.ask(*wanted, rounds_after=max(rounds - played - 1, 0), exactly=True)

    def examine(
        self,
        number: int,
        workload: Workload | None,
        steps: int | None = None,
        only_profile: bool = False,
        tries_gpu: bool = False,
    ) -> Inspection:
        """Have one worker look into a stack's start, or into a workload."""
        pool = self.pool
        if self.spent >= self.budget:
            raise OutOfBudget
        if not (built := pool.build([number])):
            return Inspection(failure=pool.failures[number])
        is_single = only_profile or bool(workload and workload.command)
        plan = self.plans.exam(number, built[number], workload, is_single)
        plan = replace(plan, steps=steps, only_profile=only_profile, tries_gpu=tries_gpu)
        name, progress = pool.locks[number].name, self._workspace.progress
        exam = self._executor.inspect(plan, lambda doing, _: progress.status(f"{name}: {doing}"))
        self.conditions += filter(None, [exam.conditions])
        return exam

    def finish(self, answer: str, document: Mapping[str, object]) -> None:
        """Keep the result, for reports. After this the run is never resumed."""
        host = asdict(self._workspace.site.host)
        self.folder.save_result({**document, "host": host, "date": datetime.date.today()})
        self.folder.save_answer(answer)

    def table(self, stacks: Iterable[int], notes: Iterable[str] = ()) -> Table:
        workspace, method = self._workspace, self.method
        summaries = {number: self.pool.summary(number) for number in stacks}
        found = timings(self.evidence, summaries, method.names, method.precision)
        general = caveats.of_run(summaries, found, method, workspace.gpu)
        return Table(
            run=self.folder.path.name,
            folder=str(self.folder.path),
            device=workspace.device,
            gpu=workspace.gpu,
            precision=method.precision,
            metric=method.metric,
            workloads=method.names,
            stacks=summaries,
            timings=tuple(found),
            rounds=self._played,
            seconds=time.monotonic() - self._started,
            notes=(*notes, *self._scheduler.notes, *self.plans.warnings, *self._warnings, *general),
        )

    def _play(self, groups: list[Group], built: dict[int, Environment], rounds_left: float) -> None:
        plans, has_shrunk = [self.plans.round(group, built) for group in groups], False
        size = sum(len(seat.cases) + 4 for seat in plans[0].workers)  # an import costs four cases
        if self._executor.is_parallel:
            tick = self._ticker(f"Rounds {self._played + 1} to {self._played + len(plans)}")
        else:
            title = self._title(self._played + 1, len(plans[0].workers))
            tick = self._ticker(title, self._pace and self._pace * size, rounds_left)
        for position, measured in self._executor.run_rounds(self.folder.path.name, plans, tick):
            self._pace = measured.seconds / size
            if not self._counts(measured, rounds_left) or (has_shrunk and _ran_short(measured)):
                continue
            if self._scheduler.shrink(measured, self.evidence, on_gpu=bool(self._workspace.gpu)):
                self._workspace.progress.notice(
                    "Memory ran short; going on with fewer workers at once"
                )
                has_shrunk = True
                if not measured.alone:
                    continue
            self.folder.add_round(measured)
            unbuilt = self._unbuilt(groups[position], built)
            alone = groups[position].alone if unbuilt else measured.alone
            self.evidence.add(Round((*measured.measurements, *unbuilt), alone))

    def _unbuilt(self, group: Group, built: Collection[int]) -> tuple[Measurement, ...]:
        """These are not saved: a resumed run tries to build them again."""
        return tuple(
            Measurement(stack, case, failure=self.pool.failures[stack])
            for stack in group.cases.keys() - built
            for case in group.cases[stack]
        )

    def _title(self, number: int, stacks: int) -> str:
        parts = (f"Round {number}", layout.counted(stacks, "stack"), self.purpose)
        return ", ".join(filter(None, parts))

    def _ticker(
        self, title: str, usual: float | None = None, rounds_left: float = 0
    ) -> ProgressCallback:
        started: list[float] = []

        def tick(doing: str, done: float) -> None:
            started[1:] = [time.monotonic()]
            elapsed = started[-1] - started[0]
            expected = usual if usual and done < 0.5 else done and elapsed / done
            remaining = max(expected - elapsed, 0) + expected * rounds_left if expected else None
            self._workspace.progress.status(f"{title}: {doing}", remaining)

        return tick

    def _counts(self, measured: Round, rounds_left: float) -> bool:
        """Tell of a round. A disturbed one is dropped, unless too many have been."""
        self._played += 1
        self.spent += measured.seconds
        self.conditions += filter(None, [measured.conditions])
        title = self._title(self._played, len({seen.stack for seen in measured.measurements}))
        title += f", on {node}" if (node := measured.measurements[0].node) else ""
        left = f"; about {units.duration(measured.seconds * rounds_left)} left" * (
            rounds_left > 0.01
        )
        self._workspace.progress.notice(f"{title}: {units.duration(measured.seconds)}{left}")
        if not (why := measured.conditions and measured.conditions.disturbance):
            return True
        self._repeats += 1
        if self._repeats <= _MOST_REPEATS:
            self._workspace.progress.notice(f"The GPU was {why}, so that round is repeated")
            self._warnings[f"Some rounds were repeated, as the GPU was {why}."] = None
            return False
        self._warnings[f"The GPU was {why} in rounds that count: trust these times less."] = None
        return True

    def announce_runs(self, stacks: int, rounds: int, at_least: bool) -> None:
        """A command may be costly to run, so say first how often it will be."""
        if any(workload.command for workload in self.method.workloads):
            cases = len(self.method.cases(RoundRequest((), self.method.names[0])))
            each = (
                stacks * cases * (2 if self.method.metric == "time" and stacks * cases > 1 else 1)
            )
            total = each * rounds
            self._workspace.progress.notice(
                f"The command will run {'at least ' * at_least}{layout.counted(total, 'time')}"
                + f": {each} in each of {rounds} rounds" * (rounds > 1)
            )


def _ran_short(measured: Round) -> bool:
    failures = (measurement.failure for measurement in measured.measurements)
    return not measured.alone and any(failure and failure.kind == "memory" for failure in failures)
