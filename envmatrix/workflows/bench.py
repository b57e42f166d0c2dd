"""Turning requests for rounds into evidence, which is on disk as soon as it is made."""

from __future__ import annotations

import datetime
import math
import platform
import random
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, astuple
from pathlib import Path

from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.symptom import OutOfBudget
from envmatrix.analysis.timings import timings
from envmatrix.errors import BadInput, Unavailable
from envmatrix.executors.base import Executor
from envmatrix.executors.local import LocalExecutor
from envmatrix.host import machine
from envmatrix.model import units
from envmatrix.model.examination import Exam, ExamPlan
from envmatrix.model.lock import Environment, digest
from envmatrix.model.measurement import (
    Case,
    Conditions,
    Measurement,
    Request,
    Round,
    RoundPlan,
    Seat,
    Workload,
)
from envmatrix.model.results import Table
from envmatrix.store.runs import RunFolder, open_run
from envmatrix.workflows import caveats, workloads
from envmatrix.workflows.method import Method
from envmatrix.workflows.roster import Roster
from envmatrix.workflows.seating import Seating
from envmatrix.workflows.workspace import Workspace

_PTX_SECONDS = 1800
_MOST_REPEATS = 3  # of disturbed rounds, in a whole run


@contextmanager
def open_bench(
    workspace: Workspace,
    roster: Roster,
    method: Method,
    command: str,
    *,
    first: Iterable[int],
    essential: Collection[int],
    question: object,
) -> Iterator[Bench]:
    """Resolve the `first` stacks, and resume the run that asked the same here, if there is one."""
    if workspace.device == "gpu" and not workspace.gpu:
        raise Unavailable(
            "--device gpu was asked for, but this host shows no NVIDIA GPU",
            "check nvidia-smi and CUDA_VISIBLE_DEVICES, or pass --device cpu",
        )
    plain = next((s for s in roster.stacks.values() if not s.framework and not s.origin), None)
    if plain and any(workload.is_built_in for workload in method.workloads):
        raise BadInput(
            f"{plain.name} has no framework for the standard benchmark",
            "pass --workload FILE, or a command after --",
        )
    roster.resolve(first, essential)
    gpu = workspace.gpu
    identity = digest(
        [platform.node(), gpu and (gpu.name, gpu.selector, gpu.driver), Path.cwd()],
        [stack.name for stack in roster.stacks.values()],
        [roster.identity(lock) for _, lock in sorted(roster.locks.items())],
        [astuple(method), workloads.fingerprint(method.workloads), question],
        [workspace.backend_name, workspace.imaging],
    )
    try:
        with open_run(workspace.shelf, command, identity) as folder:
            yield Bench(workspace, roster, method, folder)
    finally:
        roster.release()


class Bench:
    def __init__(
        self, workspace: Workspace, roster: Roster, method: Method, folder: RunFolder
    ) -> None:
        self.roster = roster
        self.method = method
        self.folder = folder
        self.budget = math.inf  # seconds of measuring, after which no round starts
        self.purpose = ""  # what the rounds are for, in their progress lines
        self._workspace = workspace
        self._executor: Executor = LocalExecutor(workspace.progress)
        self._seating = Seating(roster, method, self._executor.capacity(workspace.gpu))
        self._started = time.monotonic()
        self._pace: float | None = None  # seconds for each case in each stack
        self._warnings: dict[str, None] = {}
        self._repeats = 0

        earlier = folder.rounds()
        self.evidence = Evidence(earlier)
        self.conditions: list[Conditions] = [r.conditions for r in earlier if r.conditions]
        self._played = len(earlier)
        self._spent = sum(measured.seconds for measured in earlier)
        roster.remember(folder.stacks())
        if earlier:
            workspace.progress.say(f"Resuming run {folder.path.name} after round {len(earlier)}")

    @property
    def only_alone(self) -> bool:
        return self._seating.only_alone

    def ask(self, *requests: Request, rounds_after: int = 0) -> None:
        """Play one round for the first request, and for all others that can share it."""
        if self._spent >= self.budget:
            raise OutOfBudget
        roster = self.roster
        roster.resolve(stack for request in requests for stack in request.stacks)
        seats, alone = self._seating.seat(requests), requests[0].alone
        # Everything is built before anything is timed.
        environments = roster.build([stack for stack in seats if stack not in roster.failures])
        measured = Round((), alone)
        if environments:
            wanted = {
                (s, case) for r in requests for s in r.stacks for case in self.method.cases(r)
            }
            share = sum(map(len, seats.values())) / len(wanted)
            plan = self._plan(seats, environments, alone)
            measured = self._play(plan, rounds_left=(1 + rounds_after) / share - 1)
            if self._is_repeated(measured):
                return
            if self._seating.shrink(measured, self.evidence, on_gpu=bool(plan.gpu)):
                self._workspace.progress.say(
                    "Memory ran short; going on with fewer workers at once"
                )
                if not measured.alone:
                    return
            for number in environments:
                lock = roster.locks[number]
                self.folder.add_stack(number, roster.identity(lock), lock.summary)
            self.folder.add_round(measured)
        # These are not saved: a resumed run tries to build them again.
        unbuilt = [
            Measurement(stack, case, failure=roster.failures[stack])
            for stack in seats.keys() - environments
            for case in seats[stack]
        ]
        both = (*measured.measurements, *unbuilt)
        self.evidence.add(Round(both, alone if unbuilt else measured.alone))

    def examine(
        self,
        number: int,
        workload: Workload | None,
        steps: int | None = None,
        only_profile: bool = False,
        tries_gpu: bool = False,
    ) -> Exam:
        """Have one worker look into a stack's start, or into a workload."""
        roster, method = self.roster, self.method
        if self._spent >= self.budget:
            raise OutOfBudget
        if not (built := roster.build([number])):
            return Exam(failure=roster.failures[number])
        cases = method.cases(Request((), workload.name)) if workload else []
        is_single = only_profile or (workload and workload.command)
        plan = ExamPlan(
            self._seat(number, built[number], cases[-1:] if is_single else cases),
            workload,
            self._workspace.gpu,
            self._threads([workload] if workload else []),
            method.timeout,
            str(Path.cwd()),
            method.batch_size,
            steps,
            only_profile,
            tries_gpu,
        )
        name, progress = roster.locks[number].name, self._workspace.progress
        exam = self._executor.examine(plan, lambda doing, _: progress.status(f"{name}: {doing}"))
        self.conditions += filter(None, [exam.conditions])
        return exam

    def log(self, number: int) -> Path:
        return self.folder.log(number, self.roster.locks[number].name)

    def finish(self, answer: str, document: dict[str, object]) -> None:
        """Keep the result, for reports. After this the run is never resumed."""
        host = asdict(machine.describe(self._workspace.gpu))
        self.folder.keep(document | {"host": host, "date": datetime.date.today()})
        self.folder.mark(answer)

    def table(self, stacks: Iterable[int], notes: Iterable[str] = ()) -> Table:
        workspace, method = self._workspace, self.method
        summaries = {number: self.roster.summary(number) for number in stacks}
        found = timings(self.evidence, summaries, method.names, method.precision)
        general = caveats.of_run(summaries, found, method, workspace.gpu)
        return Table(
            self.folder.path.name,
            str(self.folder.path),
            workspace.device,
            workspace.gpu,
            method.precision,
            method.metric,
            method.names,
            summaries,
            tuple(found),
            self._played,
            time.monotonic() - self._started,
            (*notes, *self._seating.notes, *self._warnings, *general),
        )

    def _plan(
        self, cases: dict[int, list[Case]], environments: dict[int, Environment], alone: bool
    ) -> RoundPlan:
        method, gpu = self.method, self._workspace.gpu
        seats = [self._seat(number, built, cases[number]) for number, built in environments.items()]
        used = {case.workload for seat in seats for case in seat.cases}
        chosen = tuple(workload for workload in method.workloads if workload.name in used)
        return RoundPlan(
            tuple(seats),
            chosen,
            gpu,
            self._threads(chosen),
            alone,
            method.timeout,
            str(Path.cwd()),
            random.getrandbits(32),
            method.metric,
            method.batch_size,
        )

    def _seat(self, number: int, environment: Environment, cases: Iterable[Case]) -> Seat:
        lock, startup = self.roster.locks[number], self.method.timeout
        if warning := caveats.compiles_ptx(lock, self._workspace.gpu):
            startup += _PTX_SECONDS
            if number < self.roster.given and warning not in self._warnings:
                self._workspace.progress.say(warning)
                self._warnings[warning] = None
        log = str(self.log(number))
        return Seat(number, lock.framework, environment, tuple(cases), log, startup)

    def _threads(self, chosen: Iterable[Workload]) -> int | None:
        is_standard = all(workload.is_built_in for workload in chosen)
        return self.method.threads or (1 if is_standard and not self._workspace.gpu else None)

    def _is_repeated(self, measured: Round) -> bool:
        """A disturbed round is dropped, but a GPU that is always disturbed must still be used."""
        self.conditions += filter(None, [measured.conditions])
        if not (why := measured.conditions and measured.conditions.disturbance):
            return False
        self._repeats += 1
        if self._repeats <= _MOST_REPEATS:
            self._workspace.progress.say(f"The GPU was {why}, so that round is repeated")
            self._warnings[f"Some rounds were repeated, as the GPU was {why}."] = None
            return True
        self._warnings[f"The GPU was {why} in rounds that count: trust these times less."] = None
        return False

    def _play(self, plan: RoundPlan, rounds_left: float) -> Round:
        progress = self._workspace.progress
        size = sum(len(seat.cases) + 4 for seat in plan.seats)  # an import costs some four cases
        self._played += 1
        title = f"Round {self._played}, {len(plan.seats)} stack{'s' * (len(plan.seats) > 1)}"
        title += f", {self.purpose}" if self.purpose else ""
        started: list[float] = []

        def tick(doing: str, done: float) -> None:
            started.append(time.monotonic())
            elapsed = started[-1] - started[0]
            expected = self._pace * size if self._pace and done < 0.5 else done and elapsed / done
            remaining = max(expected - elapsed, 0) + expected * rounds_left if expected else None
            progress.status(f"{title}: {doing}", remaining)

        measured = self._executor.play(plan, tick)
        self._spent += measured.seconds
        self._pace = measured.seconds / size
        left = f"; about {units.duration(measured.seconds * rounds_left)} left"
        progress.say(f"{title}: {units.duration(measured.seconds)}{left * (rounds_left > 0.01)}")
        return measured

    def announce_runs(self, stacks: int, rounds: int, at_least: bool) -> None:
        """A command may be costly to run, so say first how often it will be."""
        if any(workload.command for workload in self.method.workloads):
            cases = len(self.method.cases(Request((), self.method.names[0])))
            each = (
                stacks * cases * (2 if self.method.metric == "time" and stacks * cases > 1 else 1)
            )
            total = each * rounds
            self._workspace.progress.say(
                f"The command will run {'at least ' * at_least}{total} time{'s' * (total > 1)}"
                + f": {each} in each of {rounds} rounds" * (rounds > 1)
            )
