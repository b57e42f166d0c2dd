"""A simulated lab whose workloads have a course: stalls, drift, a slow start, a leak or a score."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from simulation import Noise, SimulatedLab, turns_taken

from envmatrix.analysis.evidence import Evidence, Gauge
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.readings import WHOLE_RUN
from envmatrix.analysis.timings import cases_of
from envmatrix.model.measurement import (
    Block,
    Case,
    Failure,
    Measurement,
    Round,
    RoundRequest,
    Trace,
)

STEPS = 300
STEP_SECONDS = 0.03
_BLOCK = 10
_WARM_UP_STEPS = 6  # each burst after them is one step


@dataclass(frozen=True, kw_only=True)
class Course:
    """A course is how a workload goes in one stack."""

    slowdown: Callable[[int], float] = lambda step: 1
    leak: float = 0  # bytes a step
    score: Callable[[], float] = lambda: 1
    fails_at: float = math.inf


class WholeRunLab(SimulatedLab):
    """Each block has the noise of a burst, and a share of them are also stalled by the machine.

    Memory grows while a worker warms up, and jumps by some megabytes now and then.
    """

    def __init__(
        self,
        course: Callable[[int], Course],
        noise: Noise,
        criteria: Criteria,
        rng: random.Random,
        machine_stalls: float = 0.03,
    ) -> None:
        self.evidence = Evidence(gauge=Gauge(metric=criteria.metric))
        self.question = criteria
        self.seconds = 0.0  # it has no budget
        self.followed_launches = 0
        self._course = course
        self._noise = noise
        self._rng = rng
        self._machine_stalls = machine_stalls

    def ask(self, *requests: RoundRequest, threshold: float | None = None) -> None:
        alone = requests[0].alone
        is_followed: dict[Case, dict[int, bool]] = {}
        for request in requests:
            if request.alone != alone:
                continue
            is_long = self.evidence.reading(request.workload) in (*WHOLE_RUN, "leak", "score")
            given = [Case(request.workload, precision) for precision in request.precisions]
            for case in given or cases_of(request.workload, self.question.precision):
                stacks = is_followed.setdefault(case, {})
                for stack in request.stacks:
                    stacks[stack] = stacks.get(stack, False) or is_long or request.is_long
        noise = {case: self._noise(case, len(stacks)) for case, stacks in is_followed.items()}
        taken = {case: len(turns_taken(own, threshold)[0]) for case, own in noise.items()}
        measured = [
            self._measured(stack, case, turns, taken[case], is_followed=stacks[stack])
            for case, stacks in is_followed.items()
            for stack, turns in zip(stacks, noise[case], strict=True)
        ]
        self.evidence.add(Round(tuple(measured), alone))

    def _measured(
        self, stack: int, case: Case, turns: list[float], taken: int, *, is_followed: bool
    ) -> Measurement:
        course = self._course(stack)
        times = [STEP_SECONDS * course.slowdown(step) for step in range(1, STEPS + 1)]
        bursts = (time * turn for time, turn in zip(times[_WARM_UP_STEPS:], turns, strict=False))
        self.followed_launches += is_followed
        return Measurement(
            stack,
            case,
            tuple(bursts)[:taken],
            score=course.score(),
            trace=self._trace(course, times, turns) if is_followed else None,
        )

    def _trace(self, course: Course, times: list[float], turns: list[float]) -> Trace:
        rng = self._rng
        blocks = []
        for number, end in enumerate(range(_BLOCK, STEPS + 1, _BLOCK)):
            if end >= course.fails_at:
                return Trace(blocks=tuple(blocks), failure=Failure("crash", "signal 11"))
            steps = times[max(end - _BLOCK, 1) : end]
            seconds = sum(steps) * turns[number % len(turns)]
            if rng.random() < self._machine_stalls:
                seconds += rng.expovariate(1)
            growth = course.leak * len(steps) + 2e7 / 2**number + rng.gauss(0, 1e5)
            if rng.random() < 0.03:
                growth += rng.expovariate(1 / 4e6)
            blocks.append(
                Block(end=end, steps=len(steps), seconds=seconds, host_growth=int(growth))
            )
        return Trace(blocks=tuple(blocks))


def stalls(every: int, first: int) -> Course:
    """One step in `every` stalls, for as long as all the others take together."""
    return Course(slowdown=lambda step: every + 1 if step % every == first % every else 1)


def random_stalls(rng: random.Random) -> Course:
    """One step in 30 stalls, at other steps in each launch, and the mean step doubles."""
    return Course(slowdown=lambda step: 31 if rng.random() < 1 / 30 else 1)


def drift() -> Course:
    """Each step is slower than the last, and the mean of them all doubles."""
    return Course(slowdown=lambda step: 1 + 2 * step / STEPS)


def slow_start(steps: int) -> Course:
    return Course(slowdown=lambda step: 2 if step <= steps else 1)
