"""Turning requests for rounds into evidence."""

from __future__ import annotations

import math
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from envmatrix.analysis.evidence import Gauge
from envmatrix.analysis.symptom import OutOfBudget
from envmatrix.analysis.timings import rounds_wanted
from envmatrix.errors import BadInput, Unavailable
from envmatrix.measure import placing, scripts
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.identity import run_identity
from envmatrix.measure.long_look import Allowance, LongLookBudget
from envmatrix.measure.plans import Planner
from envmatrix.measure.round_progress import RoundProgress
from envmatrix.measure.run_log import RunLog
from envmatrix.measure.scheduler import ScheduledRound, Scheduler, ran_out_of_memory
from envmatrix.measure.stack_pool import StackPool
from envmatrix.measure.testbed import Testbed
from envmatrix.model.environment import Environment
from envmatrix.model.inspection import Inspection
from envmatrix.model.lock import Lock
from envmatrix.model.measurement import Measurement, Round, RoundRequest, Workload
from envmatrix.model.progress import Progress
from envmatrix.model.stack import Stack
from envmatrix.store.runs import open_run

_MOST_SPARE_ROUNDS = 3  # of one comparison at once, on a cluster's idle jobs


@contextmanager
def open_session(
    testbed: Testbed,
    stacks: Sequence[Stack],
    benchmark: BenchmarkOptions,
    *,
    command_line: str,
    question: object,
    first: Iterable[int] | None = None,
    essential: Collection[int] = (),
    locks: Mapping[int, Lock] | None = None,
    budget: float = math.inf,
    long_allowance: Allowance | None = None,
    threshold: float | None = None,
    checks_scripts: bool = False,
) -> Iterator[Session]:
    """Start a run, or resume the unfinished one that asked the same `question` here.

    The `first` stacks are resolved at once, by default all. If an `essential` one cannot be, that
    is an error. Those in `locks` are resolved already. No round starts after `budget` seconds of
    measuring, of which `long_allowance` may go to the long look. `threshold` is the user's own, if
    any. With `checks_scripts`, a script's first round may raise `scripts.Misjudged`, and the run
    is then removed.
    """
    _check_can_measure(testbed, stacks, benchmark)
    pool = StackPool(testbed, stacks, locks)
    pool.resolve(pool.stacks if first is None else first, essential)
    identity = run_identity(testbed, pool, benchmark, question)
    benchmark = _for_frameworks(benchmark, pool, testbed.progress)
    try:
        with open_run(testbed.build_cache, command_line, identity, budget) as folder:
            gauge = Gauge(metric=benchmark.metric, better=benchmark.better, threshold=threshold)
            log = RunLog(folder, testbed.progress, gauge)
            session = Session(
                testbed, pool, benchmark, log, budget=budget, long_allowance=long_allowance
            )
            session.checks_scripts = checks_scripts
            try:
                yield session
            except scripts.Misjudged:
                shutil.rmtree(folder.path, ignore_errors=True)
                raise
    finally:
        testbed.executor.release()
        pool.release()


class Session:
    """A session answers each request with a round, for as long as the budget lasts.

    The scheduler groups the requests, the pool builds their stacks, the planner writes the plans,
    the executor runs them, and the log keeps the rounds.
    """

    def __init__(
        self,
        testbed: Testbed,
        pool: StackPool,
        benchmark: BenchmarkOptions,
        log: RunLog,
        *,
        budget: float,
        long_allowance: Allowance | None,
    ) -> None:
        self.testbed = testbed
        self.pool = pool
        self.benchmark = benchmark
        self.log = log
        self.checks_scripts = False
        self.evidence = log.evidence
        self.planner = Planner(testbed, pool, benchmark, log.folder)
        self.long_look = LongLookBudget(
            benchmark, log, allowance=long_allowance, given_stacks=pool.given
        )
        site = testbed.site
        capacity = site.workers_on_gpu if site.gpu else site.workers_on_cpu
        self._scheduler = Scheduler(
            pool, benchmark, max(capacity // benchmark.workers_per_stack, 1)
        )
        self._executor = testbed.executor
        self._progress = RoundProgress(testbed.progress)
        self._budget = budget
        self._has_run_out = False
        self._unseen_scripts = {own.name for own in benchmark.workloads if own.is_script}
        self._started = time.monotonic() - log.seconds  # a resumed run has taken its rounds' time
        self._resume()

    @property
    def only_alone(self) -> bool:
        return self._scheduler.only_alone

    @property
    def is_past_half_time(self) -> bool:
        return self.log.seconds > self._budget / 2

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def notes(self) -> list[str]:
        return [*self._scheduler.notes, *self.planner.notes, *self.log.notes]

    @contextmanager
    def purpose(self, text: str) -> Iterator[None]:
        """Within the block, each round's progress line says what it is for."""
        self._progress.purpose = text
        try:
            yield
        finally:
            self._progress.purpose = ""

    def ask(
        self,
        *requests: RoundRequest,
        rounds_after: int = 0,
        exactly: bool = False,
        threshold: float | None = None,
    ) -> None:
        """Run one round for the first request, and for all others that can share it.

        A cluster gets all the requests at once, and the `rounds_after` that are sure to follow.
        Jobs that would stand idle run a few more, unless `exactly` these are wanted.
        Given the `threshold` that is sought, a case's turns end once they are exact enough for it.
        """
        self._check_budget()
        self.pool.resolve(stack for request in requests for stack in request.stacks)
        scheduled = self._scheduler.schedule(requests, only_first=not self._executor.is_parallel)
        built = self._build(scheduled)  # all of it before anything is timed
        runnable = []
        for one in scheduled:
            if one.cases.keys() & built:
                runnable.append(one)
            else:
                self.evidence.add(Round(self._build_failures(one, built), one.alone))
        if not runnable:
            return
        if self._executor.is_parallel:
            spare = 0 if exactly else min(self._executor.width // len(runnable), _MOST_SPARE_ROUNDS)
            runnable *= max(1 + rounds_after, spare)
            rounds_left = 0.0
        else:
            rounds_left = (1 + rounds_after) * self._rounds_to_serve(requests, runnable[0]) - 1
        self._run(runnable, built, requests, rounds_left, threshold)

    def measure(self, stacks: Sequence[int], workloads: Sequence[str], rounds: int) -> None:
        """Ask until each stack has had so many rounds of each workload, or is known to fail.

        While the long look has time, it goes with them.
        """
        precision = self.benchmark.precision
        launches = self.evidence.by(self.benchmark.metric)  # followed or not
        while wanted := rounds_wanted(launches, stacks, workloads, precision, rounds):
            case = self.benchmark.cases_for(wanted[0])[0]
            done = len(launches.sightings(wanted[0].stacks[0], case))
            if self.long_look.has_time:
                followed = self.benchmark.followed
                wanted += [replace(one, is_long=True) for one in wanted if one.workload in followed]
            self.ask(*wanted, rounds_after=max(rounds - done - 1, 0), exactly=True)

    def inspect(
        self,
        number: int,
        workload: Workload | None,
        *,
        steps: int | None = None,
        only_profile: bool = False,
        tries_gpu: bool = False,
    ) -> Inspection:
        """Have one worker look into a stack's start, or into a workload."""
        self._check_budget()
        built = self.pool.build([number])
        if not built:
            return Inspection(failure=self.pool.failures[number])
        with_control = not only_profile
        plan = self.planner.inspection(number, built[number], workload, with_control=with_control)
        plan = replace(plan, steps=steps, only_profile=only_profile, tries_gpu=tries_gpu)
        name = self.pool.locks[number].name
        inspection = self._executor.inspect(
            plan, lambda doing, _: self.testbed.progress.status(f"{name}: {doing}")
        )
        if inspection.conditions:
            self.log.conditions.append(inspection.conditions)
        return inspection

    def finish(self, answer: str, document: Mapping[str, object]) -> None:
        spent_budget = self._budget if self._has_run_out else None
        self.log.finish(answer, document, self.testbed.site.host, spent_budget)

    def _resume(self) -> None:
        """Go on from an interrupted command, and collect the rounds that it left on a cluster."""
        log = self.log
        self.pool.restore_numbers(log.folder.stacks())
        if log.rounds:
            self.testbed.progress.notice(f"Resuming run {log.name} after round {log.rounds}")
        for measured in self._executor.resume(log.name, self._progress.during("Earlier rounds")):
            self._count(measured, rounds_left=0)
            if not log.must_repeat(measured) and not ran_out_of_memory(measured):
                log.folder.add_round(measured)
                self.evidence.add(measured)

    def _check_budget(self) -> None:
        if self.log.seconds >= self._budget:
            self._has_run_out = True
            raise OutOfBudget

    def _build(self, scheduled: Iterable[ScheduledRound]) -> dict[int, Environment]:
        pool = self.pool
        stacks = dict.fromkeys(stack for one in scheduled for stack in one.cases)
        self._executor.release(keep=stacks)
        built = pool.build([stack for stack in stacks if stack not in pool.failures])
        for stack in built:
            self.log.folder.add_stack(stack, pool.identity(pool.locks[stack]), pool.summary(stack))
        return built

    def _rounds_to_serve(self, requests: Iterable[RoundRequest], one: ScheduledRound) -> float:
        """How many rounds of this size it would take to serve each request once."""
        wanted = {
            (stack, case)
            for request in requests
            for stack in request.stacks
            for case in self.benchmark.cases_for(request)
        }
        return len(wanted) / sum(len(cases) for cases in one.cases.values())

    def _run(
        self,
        scheduled: list[ScheduledRound],
        built: Mapping[int, Environment],
        requests: Sequence[RoundRequest],
        rounds_left: float,
        threshold: float | None,
    ) -> None:
        followings = self.long_look.followings(scheduled, requests)
        plans = [
            placing.with_placing(
                self.planner.round(one, built, following, threshold), self.evidence
            )
            for one, following in zip(scheduled, followings, strict=True)
        ]
        number = self.log.rounds + 1
        if self._executor.is_parallel:
            on_progress = self._progress.during(f"Rounds {number} to {number + len(plans) - 1}")
        else:
            on_progress = self._progress.during_round(number, plans[0], rounds_left)
        has_shrunk = False
        for position, measured in self._checked(
            self._executor.run_rounds(self.log.name, plans, on_progress)
        ):
            if followings[position].is_sole_purpose:
                measured = replace(measured, long_seconds=measured.seconds)
            self._progress.learn_pace(plans[0], measured)
            self._count(measured, rounds_left)
            if self.log.must_repeat(measured) or (has_shrunk and ran_out_of_memory(measured)):
                continue
            if self._scheduler.shrink(measured, self.evidence, on_gpu=bool(self.testbed.gpu)):
                has_shrunk = True
                self.testbed.progress.notice(
                    "Memory ran short; going on with fewer workers at once"
                )
                if not measured.alone:
                    continue
            self._keep(measured, scheduled[position], built)

    def _checked(self, rounds: Iterable[tuple[int, Round]]) -> Iterable[tuple[int, Round]]:
        """A script's first rounds are all looked at before any is kept."""
        if not (self.checks_scripts and self._unseen_scripts):
            return rounds
        finished = list(rounds)
        measurements = [
            measurement
            for _, measured in finished
            for measurement in measured.measurements
            if measurement.case.workload in self._unseen_scripts
        ]
        scripts.check_first_round(self.benchmark, measurements)
        self._unseen_scripts -= {one.case.workload for one in measurements if one.steps}
        return finished

    def _count(self, measured: Round, rounds_left: float) -> None:
        self.log.count(measured)
        self._progress.after_round(self.log.rounds, measured, rounds_left)

    def _keep(self, measured: Round, scheduled: ScheduledRound, built: Collection[int]) -> None:
        """A failed build is evidence, but is not saved: a resumed run tries that build again."""
        self.log.folder.add_round(measured)
        failures = self._build_failures(scheduled, built)
        alone = scheduled.alone if failures else measured.alone
        self.evidence.add(Round((*measured.measurements, *failures), alone))

    def _build_failures(
        self, scheduled: ScheduledRound, built: Collection[int]
    ) -> tuple[Measurement, ...]:
        return tuple(
            Measurement(stack, case, failure=self.pool.failures[stack])
            for stack in scheduled.cases.keys() - built
            for case in scheduled.cases[stack]
        )


def _for_frameworks(
    benchmark: BenchmarkOptions, pool: StackPool, progress: Progress
) -> BenchmarkOptions:
    """`extended` and `models` stand for the workloads that the stacks' frameworks have."""
    if not pool.locks or any(lock.framework == "tensorflow" for lock in pool.locks.values()):
        return benchmark
    fitting = benchmark.without_tensorflow()
    if left_out := [name for name in benchmark.names if name not in fitting.names]:
        progress.notice(f"Left out, as only TensorFlow has them: {', '.join(left_out)}")
    return fitting


def _check_can_measure(
    testbed: Testbed, stacks: Iterable[Stack], benchmark: BenchmarkOptions
) -> None:
    if testbed.device == "gpu" and not testbed.gpu:
        host = testbed.site.node if testbed.is_cluster else "this host"
        raise Unavailable(
            f"--device gpu was asked for, but {host} shows no NVIDIA GPU",
            "check nvidia-smi and CUDA_VISIBLE_DEVICES, or --gres in a job; or pass --device cpu",
        )
    if any(workload.is_built_in for workload in benchmark.workloads):
        for stack in stacks:
            if not stack.framework and not stack.origin:
                raise BadInput(
                    f"{stack.name} has no framework for the standard benchmark",
                    "pass --workload FILE, or a command after --",
                )
