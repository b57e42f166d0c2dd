"""Which workers of a round get the long look, and how much time it may take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from envmatrix.analysis.readings import WHOLE_RUN
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.run_log import RunLog
from envmatrix.measure.scheduler import ScheduledRound
from envmatrix.model import defaults
from envmatrix.model.measurement import CONTROL, Case, LongLook, RoundRequest

_USUAL_ROUNDS = 3  # that an allowance is spread over
_STEPS_AFTER_STARTUP = 30  # by which a remedy's step time is judged


@dataclass(frozen=True)
class Allowance:
    """An allowance is the time that a run gives to the long look."""

    seconds: float
    followers: int  # the cases that it means to follow in a round

    @classmethod
    def of_budget(cls, budget: float, benchmark: BenchmarkOptions) -> Allowance:
        """A search gives a quarter of its budget to following its two ends."""
        return cls(budget / 4, followers=2 * len(benchmark.followed))

    @property
    def for_each(self) -> float:
        """It is the same in every round, so that they all cover the same steps."""
        return self.seconds / _USUAL_ROUNDS / self.followers


@dataclass(frozen=True, kw_only=True)
class Following:
    """This says which cases one round follows, by stack, and how far."""

    cases: frozenset[tuple[int, Case]] = frozenset()
    look: LongLook | None = None
    is_sole_purpose: bool = False  # the round would not run but for the long look


class LongLookBudget:
    """This budget keeps the long look within its allowance. With none, step times get no long look.

    The allowance does not bind where the long look is what is measured: under `--steps`, for a leak
    or a score, and for a workload whose whole run has been shown to differ from its bursts.
    """

    def __init__(
        self,
        benchmark: BenchmarkOptions,
        log: RunLog,
        *,
        allowance: Allowance | None,
        given_stacks: int,
    ) -> None:
        """The stacks after the first `given_stacks` are hybrids and remedies."""
        self._benchmark = benchmark
        self._log = log
        self._allowance = allowance
        self._given_stacks = given_stacks

    @property
    def has_time(self) -> bool:
        return bool(self._benchmark.steps) or self._remaining > 0

    def affords(self, request: RoundRequest) -> bool:
        return not request.is_long or self.has_time or self._is_always_long(request.workload)

    def followings(
        self, batch: Sequence[ScheduledRound], requests: Sequence[RoundRequest]
    ) -> list[Following]:
        """Rounds that are sent off together, as to a cluster, share the rest of the allowance.

        One for which less than half its share is left goes without the long look.
        """
        followings = []
        unreserved = self._remaining
        for scheduled in batch:
            following = self._following(scheduled, requests)
            share = self._optional_seconds(following)
            if share and unreserved < share / 2:
                followings.append(Following())
            else:
                followings.append(following)
                unreserved -= share
        return followings

    def _optional_seconds(self, following: Following) -> float:
        """The most that a long look takes, or 0 if its round cannot do without it."""
        look = following.look
        if look is None or look.seconds is None or following.is_sole_purpose:
            return 0
        if any(self._is_always_long(case.workload) for _, case in following.cases):
            return 0
        return look.seconds * len(following.cases)

    def _following(self, scheduled: ScheduledRound, requests: Sequence[RoundRequest]) -> Following:
        benchmark = self._benchmark
        present = {(stack, case) for stack, own in scheduled.cases.items() for case in own}
        if benchmark.metric in ("leak", "score"):
            return Following(cases=frozenset(present), look=LongLook(steps=self._steps))
        if benchmark.metric == "startup" and any(request.is_long for request in requests):
            return Following(cases=frozenset(present), look=LongLook(steps=_STEPS_AFTER_STARTUP))
        workloads = {case.workload for _, case in present}
        if not (self._allowance and workloads & set(benchmark.followed)):
            return Following()
        served = [
            request
            for request in requests
            if request.alone == scheduled.alone and self._cases(request) <= present
        ]
        asked_for = {pair for r in served if r.is_long for pair in self._cases(r)}
        always = {(stack, case) for stack, case in present if self._is_always_long(case.workload)}
        if max(scheduled.cases) >= self._given_stacks and benchmark.precision != CONTROL:
            always = {(stack, case) for stack, case in always if case.precision != CONTROL}
        seconds = self._allowance.for_each
        if asked_for and not always:
            seconds = min(seconds, self._remaining / len(asked_for))
        return Following(
            cases=frozenset(asked_for | always),
            look=LongLook(steps=self._steps, seconds=None if benchmark.steps else seconds),
            is_sole_purpose=all(request.is_long for request in served),
        )

    @property
    def _remaining(self) -> float:
        return self._allowance.seconds - self._log.long_seconds if self._allowance else 0

    @property
    def _steps(self) -> int:
        return self._benchmark.steps or defaults.STEPS

    def _is_always_long(self, workload: str) -> bool:
        return self._log.evidence.reading(workload) in WHOLE_RUN

    def _cases(self, request: RoundRequest) -> set[tuple[int, Case]]:
        cases = self._benchmark.cases_for(request)
        return {(stack, case) for stack in request.stacks for case in cases}
