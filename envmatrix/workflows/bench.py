"""Turning requests for rounds into evidence: who is seated together, and when."""

from __future__ import annotations

import random
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.timings import cases_of, timings
from envmatrix.errors import BadInput, Unavailable
from envmatrix.executors.base import Executor
from envmatrix.executors.local import LocalExecutor
from envmatrix.model import units
from envmatrix.model.lock import Environment
from envmatrix.model.measurement import Measurement, Request, Round, RoundPlan, Seat, Workload
from envmatrix.model.results import Table
from envmatrix.store.runs import RunFolder
from envmatrix.workflows import caveats
from envmatrix.workflows.roster import Roster
from envmatrix.workflows.workspace import Workspace

_PTX_SECONDS = 1800


@dataclass(frozen=True)
class Method:
    """How to measure."""

    workloads: tuple[Workload, ...]
    precision: str = "fp16"
    threads: int | None = None
    timeout: float = 300

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(workload.name for workload in self.workloads)


class Bench:
    def __init__(self, workspace: Workspace, roster: Roster, method: Method, command: str) -> None:
        if workspace.device == "gpu" and not workspace.gpu:
            raise Unavailable(
                "--device gpu was asked for, but this host shows no NVIDIA GPU",
                "check nvidia-smi and CUDA_VISIBLE_DEVICES, or pass --device cpu",
            )
        plain = next((s for s in roster.stacks if not s.framework and not s.existing), None)
        if plain and not all(workload.path for workload in method.workloads):
            raise BadInput(
                f"{plain.name} has no framework for the standard benchmark", "pass --workload FILE"
            )
        self.evidence = Evidence()
        self.roster = roster
        self.method = method
        self.measuring = 0.0  # seconds, without building
        self.folder = RunFolder.start(workspace.home, command)
        self._workspace = workspace
        self._executor: Executor = LocalExecutor()
        self._capacity = self._executor.capacity(workspace.gpu)
        self._workloads = {workload.name: workload for workload in method.workloads}
        self._started = time.monotonic()
        self._played = 0
        self._pace: float | None = None  # seconds for each case in each stack
        self._notes: dict[str, None] = {}

    @property
    def only_alone(self) -> bool:
        return self._capacity < 2

    def measure(self, requests: Sequence[Request], rounds_after: int = 0) -> None:
        """Play one round for the first request, and for all others that can share it."""
        roster = self.roster
        roster.resolve(stack for request in requests for stack in request.stacks)
        if self._record_failures():
            return
        seating, alone = self._seat(requests)
        environments = roster.build(seating.keys())
        if self._record_failures():
            return
        plan = self._plan(seating, environments, alone)
        wanted = len(
            {(stack, request.workload) for request in requests for stack in request.stacks}
        )
        share = sum(map(len, seating.values())) / wanted
        measured = self._play(plan, rounds_left=(1 + rounds_after) / share - 1)
        if self._was_crowded(measured):
            self._capacity = 2 if self._capacity > 2 and len(plan.seats) > 2 else 1
            self._workspace.progress.say("Memory ran short; trying again with fewer workers")
            if not measured.alone:
                return
        for number in seating:
            self.folder.add_stack(number, roster.summary(number))
        self._keep(measured)

    def table(self, stacks: Iterable[int], notes: Iterable[str] = ()) -> Table:
        workspace, method = self._workspace, self.method
        summaries = {number: self.roster.summary(number) for number in stacks}
        found = timings(self.evidence, summaries, method.names, method.precision)
        return Table(
            self.folder.path.name,
            str(self.folder.path),
            workspace.device,
            workspace.gpu,
            method.precision,
            method.names,
            summaries,
            tuple(found),
            self._played,
            time.monotonic() - self._started,
            (*notes, *self._notes, *caveats.of_run(summaries, found, workspace.gpu)),
        )

    def _keep(self, measured: Round) -> None:
        self.folder.add_round(self.evidence.rounds, measured)
        self.evidence.add(measured)

    def _record_failures(self) -> bool:
        """Enter the stacks that never got to run, so that nothing asks for them again."""
        cases = [case for name in self._workloads for case in cases_of(name, self.method.precision)]
        new = [
            Measurement(number, case, failure=failure)
            for number, failure in self.roster.failures.items()
            for case in cases
            if not any(
                s.measurement.failure == failure for s in self.evidence.sightings(number, case)
            )
        ]
        if new:
            self._keep(Round(tuple(new)))
        return bool(new)

    def _seat(self, requests: Sequence[Request]) -> tuple[dict[int, dict[str, None]], bool]:
        """Each stack's workloads. A user's file gets workers of its own: it may change anything."""
        first = requests[0]
        path = self._workloads[first.workload].path
        seating: dict[int, dict[str, None]] = {}
        refused: set[tuple[int, ...]] = set()
        for request in requests:
            if (request.alone, self._workloads[request.workload].path) != (first.alone, path):
                continue
            joined = seating.keys() | set(request.stacks)
            grows = 0 < len(seating) < len(joined)
            if grows and (request.stacks in refused or not self._fits(joined, first.alone)):
                refused.add(request.stacks)
                continue
            for stack in request.stacks:
                seating.setdefault(stack, {})[request.workload] = None
        return seating, first.alone

    def _fits(self, stacks: set[int], alone: bool) -> bool:
        if not alone and len(stacks) > self._capacity:
            limit = f"{self._capacity} workers" if self._capacity > 1 else "one worker"
            self._notes[f"Only {limit} fit at a time, so the stacks ran in groups."] = None
            return False
        if not self.roster.fits_on_disk(stacks):
            self._notes["The disk cannot hold every stack at once, so they ran in groups."] = None
            return False
        return True

    def _plan(
        self, seating: dict[int, dict[str, None]], environments: dict[int, Environment], alone: bool
    ) -> RoundPlan:
        method, gpu = self.method, self._workspace.gpu
        if alone and self.only_alone:
            self._notes["Workers ran one after another, which is noisier than taking turns."] = None
        seats = []
        for number, names in sorted(seating.items()):
            lock = self.roster.locks[number]
            startup = method.timeout
            if warning := caveats.compiles_ptx(lock, gpu):
                startup += _PTX_SECONDS
                if warning not in self._notes:
                    self._workspace.progress.say(warning)
                self._notes[warning] = None
            cases = [
                c
                for name in self._workloads
                if name in names
                for c in cases_of(name, method.precision)
            ]
            log = str(self.folder.log(number, lock.name))
            seats.append(
                Seat(number, lock.framework, environments[number], tuple(cases), log, startup)
            )
        workloads = [
            w for w in method.workloads if any(w.name in names for names in seating.values())
        ]
        is_standard = not any(workload.path for workload in workloads)
        return RoundPlan(
            tuple(seats),
            tuple(workloads),
            gpu,
            method.threads or (1 if is_standard and not gpu else None),
            alone and len(seats) > 1,
            method.timeout,
            str(Path.cwd()),
            seed=random.getrandbits(32),
        )

    def _play(self, plan: RoundPlan, rounds_left: float) -> Round:
        progress, started = self._workspace.progress, time.monotonic()
        size = sum(len(seat.cases) + 4 for seat in plan.seats)  # an import costs some four cases
        self._played += 1
        title = f"Round {self._played}, {len(plan.seats)} stack{'s' * (len(plan.seats) > 1)}"

        def tick(doing: str, done: float) -> None:
            elapsed = time.monotonic() - started
            expected = self._pace * size if self._pace and done < 0.5 else done and elapsed / done
            remaining = max(expected - elapsed, 0) + expected * rounds_left if expected else None
            progress.status(f"{title}: {doing}", remaining)

        measured = self._executor.play(plan, tick)
        seconds = time.monotonic() - started
        self.measuring += seconds
        self._pace = seconds / size
        left = f"; about {units.duration(seconds * rounds_left)} left" if rounds_left > 0.01 else ""
        progress.say(f"{title}: {units.duration(seconds)}{left}")
        return measured

    def _was_crowded(self, measured: Round) -> bool:
        """Whether workers have failed for being together."""
        if not measured.alone:
            return any(m.failure and m.failure.kind == "memory" for m in measured.measurements)
        if not self._workspace.gpu or self.only_alone:
            return False
        # A GPU that is short of memory fails in many ways. They show by passing when alone.
        earlier = [
            self.evidence.sightings(m.stack, m.case) for m in measured.measurements if not m.failure
        ]
        return any(
            seen and all(s.measurement.failure and not s.alone for s in seen) for seen in earlier
        )
