"""Turning requests for rounds into evidence, which is on disk as soon as it is made."""

from __future__ import annotations

import math
import platform
import random
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path

from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.symptom import OutOfBudget
from envmatrix.analysis.timings import timings
from envmatrix.errors import BadInput, Unavailable
from envmatrix.executors.base import Executor
from envmatrix.executors.local import LocalExecutor
from envmatrix.model import units
from envmatrix.model.lock import Environment, digest
from envmatrix.model.measurement import Case, Measurement, Request, Round, RoundPlan, Seat
from envmatrix.model.results import Table
from envmatrix.store.runs import RunFolder, open_run
from envmatrix.workflows import caveats, workloads
from envmatrix.workflows.method import Method
from envmatrix.workflows.roster import Roster
from envmatrix.workflows.seating import Seating
from envmatrix.workflows.workspace import Workspace

_PTX_SECONDS = 1800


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

        earlier = folder.rounds()
        self.evidence = Evidence(earlier)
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
        seats = []
        for number, environment in environments.items():
            lock = self.roster.locks[number]
            startup = method.timeout
            if warning := caveats.compiles_ptx(lock, gpu):
                startup += _PTX_SECONDS
                if number < self.roster.given and warning not in self._warnings:
                    self._workspace.progress.say(warning)
                    self._warnings[warning] = None
            log = str(self.folder.log(number, lock.name))
            seats.append(
                Seat(number, lock.framework, environment, tuple(cases[number]), log, startup)
            )
        used = {case.workload for seat in seats for case in seat.cases}
        chosen = tuple(workload for workload in method.workloads if workload.name in used)
        is_standard = all(workload.is_built_in for workload in chosen)
        return RoundPlan(
            tuple(seats),
            chosen,
            gpu,
            method.threads or (1 if is_standard and not gpu else None),
            alone,
            method.timeout,
            str(Path.cwd()),
            random.getrandbits(32),
            method.metric,
        )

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
