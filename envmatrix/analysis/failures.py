"""A failure as a rate: where along a path it changes, and whether that is proven.

Two things are kept apart. `failure_rates` says where a change probably is, which only decides what
to launch next. The proof is a likelihood ratio that holds at every look, whatever was launched.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from envmatrix.analysis import failure_rates
from envmatrix.analysis.decide import FALSE_FINDINGS, MOST_LAUNCHES, is_flaky, standing
from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.judge import Criteria
from envmatrix.model.choices import WORKLOAD_NAMES
from envmatrix.model.measurement import Case, Failure, RoundRequest
from envmatrix.model.results import Kind, Launches, Upgrade

SHARE_OF_ERRORS = 0.5
"""Once a run has seen a failure, failures get this share of its error rate, and times the rest."""

_LOCATED = 0.99  # the chance that a change is at this upgrade and no other, for it to be named
_NEGLIGIBLE = 0.004  # the chance of a large change, under which no more is launched
_ALONE_LAUNCHES = 3  # of a stack that has failed on a shared GPU
_CODE_ERRORS = ("ImportError", "ModuleNotFoundError", "SyntaxError")
_MOSTLY = 0.7  # five failures in five may well come of this rate

SURE_ODDS = 250
"""At these odds a hybrid, a patch or a remedy is taken to fail as the bad stack does, or not to."""


def launches(evidence: Evidence, stack: int, case: Case, *, confirm_alone: bool) -> Launches:
    """Workers can fail for sharing a GPU. After one has, only its launches alone count."""
    seen = evidence.sightings(stack, case)
    if confirm_alone and any(s.measurement.failure and not s.alone for s in seen):
        seen = [sighting for sighting in seen if sighting.alone]
    return Launches.of(sighting.measurement for sighting in seen)


def last_failure(evidence: Evidence, stack: int, case: Case) -> Failure | None:
    failures = (s.measurement.failure for s in reversed(evidence.sightings(stack, case)))
    return next((failure for failure in failures if failure and not failure.untried), None)


def is_certain(evidence: Evidence, stack: int, case: Case, *, confirm_alone: bool) -> bool:
    """Whether a stack always failed in one way, which chance has no part in.

    That is taken of a failed import, and of an error in a built-in workload, which is seeded and
    reads nothing. It is not, once any stack has both run and failed in that way.
    """
    found = standing(evidence, stack, case, confirm_alone=confirm_alone)
    if found.state != "broken" or not found.failure:
        return False
    failure = found.failure
    failures = (sighting.measurement.failure for sighting in evidence.sightings(stack, case))
    if len({each.signature for each in failures if each and not each.untried}) > 1:
        return False
    if is_flaky(evidence, case, failure):
        return False
    if failure.kind in ("import", "cpu-fallback") or failure.reason.startswith(_CODE_ERRORS):
        return True
    return case.workload in WORKLOAD_NAMES and failure.kind in ("error", "numerics")


def has_failure(
    evidence: Evidence,
    upgrade: Upgrade,
    stack: int,
    case: Case,
    *,
    confirm_alone: bool,
    odds: float = SURE_ODDS,
) -> bool | None:
    """Whether another stack fails as the bad one of an upgrade does. None while that is unclear."""
    assert upgrade.launches
    found = standing(evidence, stack, case, confirm_alone=confirm_alone)
    failing = upgrade.before if upgrade.kind == "fixed" else upgrade.after
    if is_certain(evidence, failing, upgrade.case, confirm_alone=confirm_alone):
        return None if found.state in ("unseen", "suspect") else found.state != "works"
    good, bad = sorted(upgrade.launches, key=lambda counted: counted.rate)
    seen = launches(evidence, stack, case, confirm_alone=confirm_alone)
    return fails_like(seen, good=good, bad=bad, odds=odds)


def fails_like(
    seen: Launches, *, good: Launches, bad: Launches, odds: float = SURE_ODDS
) -> bool | None:
    """Whether a stack fails as often as the bad one, by Wald's test. None while that is unclear.

    The two rates come of few launches, so each is drawn towards the other.
    """
    low = (good.failed + 0.25) / (good.total + 0.5)
    high = max(min(bad.failed / (bad.total + 2), _MOSTLY), (2 * low + 1) / 3)
    log_odds = seen.failed * math.log(high / low) + seen.passed * math.log((1 - high) / (1 - low))
    return log_odds > 0 if abs(log_odds) >= math.log(odds) else None


def log_proof(rare: Launches, often: Launches) -> float:
    """The log of the odds that `often` has a higher rate than `rare`, against their best one rate.

    If they do share a rate, the odds ever reach 1/a with a chance of at most a. The numerator is a
    mixture of likelihoods, so Ville's inequality holds for it over the true rate's.
    """
    both = rare + often
    shared = sum(n * math.log(n / both.total) for n in (both.failed, both.passed) if n)
    never = 0.0 if rare.failed else 0.75
    always = 0.0 if often.passed else 0.5
    mixture = (never + 0.25 * _at_any_rate(rare)) * (always + 0.5 * _at_any_rate(often))
    return math.log(mixture) - shared


def _at_any_rate(seen: Launches) -> float:
    """The chance of just these outcomes, averaged over all rates."""
    return 1 / ((seen.total + 1) * math.comb(seen.total, seen.failed))


class FailureReview:
    """This is one look at how often a case fails in each stack of a path."""

    def __init__(
        self, evidence: Evidence, criteria: Criteria, case: Case, path: Sequence[int]
    ) -> None:
        self.changes: list[Upgrade] = []  # proven, in either direction
        self.open: list[Upgrade] = []  # a large change is neither proven nor ruled out
        self.requests: list[RoundRequest] = []
        self._evidence = evidence
        self._criteria = criteria
        self._case = case
        confirm = criteria.confirm_alone
        states = {s: standing(evidence, s, case, confirm_alone=confirm).state for s in path}
        self._chain = [s for s in path if states[s] not in ("unseen", "untried")]
        self._running = {stack for stack in path if states[stack] == "works"}
        self._launches = {
            s: launches(evidence, s, case, confirm_alone=confirm) for s in self._chain
        }
        failed = [stack for stack in self._chain if last_failure(evidence, stack, case)]
        self._certain = {s for s in failed if is_certain(evidence, s, case, confirm_alone=confirm)}
        self.has_failures = bool(failed)
        # Any two adjoining spans of the path could be pooled and compared.
        tests = criteria.all_workloads * math.comb(len(path) + 1, 3)
        self._log_bar = math.log(tests / (FALSE_FINDINGS * SHARE_OF_ERRORS))
        if failed and self._running:
            self._examine()
        if confirm:
            self._ask_alone(failed)

    def mostly_fails(self, stack: int) -> bool:
        seen = self._launches.get(stack)
        return seen is not None and seen.failed >= seen.passed and seen.failed > 0

    def unexplained(self) -> Iterator[int]:
        """The stacks that never ran, though no proven change parts them from one that did."""
        starts = {change.after for change in self.changes}
        spans: list[set[int]] = [set()]
        for stack in self._chain:
            if stack in starts:
                spans.append(set())
            spans[-1].add(stack)
        for span in spans:
            if span & self._running:
                yield from span - self._running

    def _examine(self) -> None:
        chain = self._chain
        counts = [None if stack in self._certain else self._launches[stack] for stack in chain]
        chances = failure_rates.changes_along(counts)
        cuts = [0, *(n for n, c in enumerate(chances, 1) if c.rise + c.fall > 0.5), len(chain)]
        for position, (before, after) in enumerate(pairwise(chain), 1):
            chance = chances[position - 1]
            start = max(cut for cut in cuts if cut < position)
            stop = min(cut for cut in cuts if cut > position)
            earlier = self._pooled(chain[start:position])
            later = self._pooled(chain[position:stop])
            if self._is_proven(
                _PooledSide(before, earlier), _PooledSide(after, later), chance.rise
            ):
                self.changes.append(self._upgrade(before, after, rises=True))
            elif self._is_proven(
                _PooledSide(after, later), _PooledSide(before, earlier), chance.fall
            ):
                self.changes.append(self._upgrade(before, after, rises=False))
            elif chance.large > _NEGLIGIBLE:
                self._ask(before, after)
                if self._launches[before].failed or self._launches[after].failed:
                    self.open.append(self._upgrade(before, after, rises=chance.rise > chance.fall))

    def _is_proven(self, good: _PooledSide, bad: _PooledSide, chance: float) -> bool:
        if bad.stack in self._certain:
            return good.stack in self._running
        return chance > _LOCATED and log_proof(good.pooled, bad.pooled) >= self._log_bar

    def _pooled(self, stacks: Iterable[int]) -> Launches:
        return sum((self._launches[stack] for stack in stacks), Launches(0, 0))

    def _upgrade(self, before: int, after: int, *, rises: bool) -> Upgrade:
        failure = last_failure(self._evidence, after if rises else before, self._case)
        kind: Kind = "fails" if rises else "fixed"
        if rises and failure and failure.kind in ("numerics", "cpu-fallback"):
            kind = failure.kind
        counts = (self._launches[before], self._launches[after])
        return Upgrade(self._case, before, after, kind=kind, failure=failure, launches=counts)

    def _ask(self, *stacks: int) -> None:
        alone = self._criteria.alone or self._criteria.confirm_alone
        for stack in set(stacks) - self._certain:
            if len(self._evidence.sightings(stack, self._case)) < MOST_LAUNCHES:
                self.requests.append(RoundRequest((stack,), self._case.workload, alone=alone))

    def _ask_alone(self, failed: Iterable[int]) -> None:
        for stack in failed:
            if stack in self._running and self._launches[stack].total < _ALONE_LAUNCHES:
                self._ask(stack)


@dataclass(frozen=True)
class _PooledSide:
    """A side of an upgrade is its stack, with the launches of all that seem to share its rate."""

    stack: int
    pooled: Launches
