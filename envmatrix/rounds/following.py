"""The long look within a round: after their bursts, the followed workers go on, still in turns."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from envmatrix.model.measurement import Case, Failure, Measurement, RoundPlan, Trace
from envmatrix.rounds.progress import ProgressCallback
from envmatrix.rounds.worker_driver import WorkerDriver

_TURN_SECONDS = 0.25
_CATCH_UP_SECONDS = 3.0  # past the steps that were asked for, with a worker that is much faster
_FEWEST_FOR_A_LEAK = 30


@dataclass(frozen=True)
class _Follower:
    """A follower is one worker's way through the long look at one case."""

    driver: WorkerDriver
    case: Case

    @property
    def steps(self) -> int:
        return self.driver.result(self.case).steps or 0

    @property
    def trace(self) -> Trace:
        return self.driver.result(self.case).trace or Trace()


def take_long_look(
    drivers: Sequence[WorkerDriver], plan: RoundPlan, on_progress: ProgressCallback, elapsed: float
) -> None:
    """The round has taken `elapsed` seconds so far."""
    started = time.monotonic()
    for case in dict.fromkeys(case for driver in drivers for case in driver.spec.followed):
        followers = [
            _Follower(driver, case)
            for driver in drivers
            if case in driver.spec.followed and driver.is_measuring(case)
        ]
        for step, goal in _follow(followers, plan):
            spent = time.monotonic() - started
            expected = elapsed + spent * goal / max(step, 1)
            on_progress(f"the long look, at step {step} of {goal}", (elapsed + spent) / expected)


def concluded(measurement: Measurement, plan: RoundPlan) -> Measurement:
    """With its score, or with a failure if its trace cannot tell what the metric asks."""
    trace = measurement.trace
    if not (trace and plan.long_look) or measurement.failure or trace.failure:
        return measurement
    if plan.metric == "leak" and trace.steps < _FEWEST_FOR_A_LEAK:
        reason = f"it ended after {measurement.steps} steps, which is too few to tell a leak"
        return replace(measurement, failure=Failure("error", reason, is_unread=True))
    if plan.metric != "score":
        return measurement
    # Several steps in one call may have gone past the last, and a script may have ended before it.
    at_the_end = [block for block in trace.blocks if block.end >= plan.long_look.steps]
    last = at_the_end[:1] or trace.blocks[-1:]
    if not last or last[0].loss is None:
        reason = "no loss was seen, so it has no score. Return one, or print a score for --extract"
        return replace(measurement, failure=Failure("error", reason, is_unread=True))
    return replace(measurement, score=last[0].loss)


def seconds_spent(measurements: Iterable[Measurement]) -> float:
    return sum(measurement.trace.seconds for measurement in measurements if measurement.trace)


def _follow(followers: list[_Follower], plan: RoundPlan) -> Iterator[tuple[int, int]]:
    """The worker that is furthest behind goes next. Yields its step, and the last one."""
    if not followers:
        return
    assert plan.long_look
    steps = plan.long_look.steps
    # Short steps may have gone further in the bursts, and the trace should not see less than those.
    goal = max(steps, *(follower.steps for follower in followers))
    seconds = plan.long_look.seconds
    allowed = math.inf if seconds is None else seconds * len(followers)
    for follower in followers:  # for the blocks of the bursts
        follower.driver.follow(follower.case, until=goal, seconds=0)

    def is_done(follower: _Follower) -> bool:
        trace = follower.trace
        catching_up = sum(block.seconds for block in trace.blocks if block.end > steps)
        return trace.steps >= goal or catching_up >= _CATCH_UP_SECONDS

    going = [follower for follower in followers if not is_done(follower)]
    while going:
        if sum(follower.trace.seconds for follower in followers) >= allowed:
            for follower in going:
                follower.driver.cut_short(follower.case)
            return
        follower = min(going, key=lambda follower: follower.steps)
        yield min(follower.steps, goal), goal
        can_go_on = follower.driver.follow(follower.case, until=goal, seconds=_TURN_SECONDS)
        if not can_go_on or is_done(follower):
            going.remove(follower)
