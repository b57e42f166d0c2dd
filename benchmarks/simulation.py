"""The real search and statistics, run against a known truth. The tests use this too."""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from envmatrix.analysis import bursts
from envmatrix.analysis.causes import CauseSearch, Culprit, Swaps
from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.search import Search
from envmatrix.analysis.symptom import Symptom
from envmatrix.analysis.timings import cases_of
from envmatrix.model.measurement import Case, Failure, Measurement, Round, RoundRequest
from envmatrix.model.results import Verdict

# What the standard benchmark takes on two cores: to start a worker, to warm a case up, and a turn.
WORKER_SECONDS, CASE_SECONDS, TURN_SECONDS = 0.4, 0.18, 0.04

Truth = Callable[[int, Case, bool], float | Failure]
"""The step time of a case in a stack, with the workers alone or not."""

Noise = Callable[[Case, int], list[list[float]]]
"""For one case in one round: a factor for each turn of each of that many workers."""


def lognormal(spread: float, seed: int) -> Noise:
    rng = random.Random(seed)

    def draw(case: Case, workers: int) -> list[list[float]]:
        machine = rng.lognormvariate(0, 0.5)
        return [[machine * rng.lognormvariate(0, spread)] for _ in range(workers)]

    return draw


def flaky(rate: Callable[[int], float], rng: random.Random, truth: Truth = lambda *_: 1) -> Truth:
    """`truth`, but each launch of a stack fails at its rate, in both precisions at once."""
    crash = Failure("error", "RuntimeError: an illegal memory access was encountered")
    seeds: dict[tuple[int, str], int] = {}
    launches: Counter[tuple[int, Case]] = Counter()

    def launch(stack: int, case: Case, alone: bool) -> float | Failure:
        launches[stack, case] += 1
        seed = seeds.setdefault((stack, case.workload), rng.getrandbits(60))
        luck = random.Random(seed + launches[stack, case]).random()
        return crash if luck < rate(stack) else truth(stack, case, alone)

    return launch


class SimulatedLab:
    """A lab answers requests with made-up rounds, and adds up what real ones would have taken."""

    def __init__(self, truth: Truth, noise: Noise, question: Criteria) -> None:
        self.evidence = Evidence()
        self.question = question
        self.seconds = 0.0
        self._truth, self._noise = truth, noise

    def ask(self, *requests: RoundRequest, threshold: float | None = None) -> None:
        alone = requests[0].alone
        seated: dict[Case, set[int]] = {}
        for request in requests:
            given = [Case(request.workload, precision) for precision in request.precisions]
            for case in given or cases_of(request.workload, self.question.precision):
                if request.alone == alone:
                    seated.setdefault(case, set()).update(request.stacks)
        measured = []
        self.seconds += WORKER_SECONDS * len(set().union(*seated.values()))
        for case, stacks in seated.items():
            noise = turns_taken(self._noise(case, len(stacks)), None if alone else threshold)
            for stack, turns in zip(sorted(stacks), noise, strict=True):
                self.seconds += CASE_SECONDS + TURN_SECONDS * len(turns)
                found = self._truth(stack, case, alone)
                if isinstance(found, Failure):
                    measured.append(Measurement(stack, case, failure=found))
                else:
                    measured.append(Measurement(stack, case, tuple(found * turn for turn in turns)))
        self.evidence.add(Round(tuple(measured), alone))

    def search(
        self, length: int, hurried: bool = False, budget: float = math.inf
    ) -> tuple[Verdict, Search]:
        search = Search(length, self.question)
        while True:
            is_late = hurried or self.seconds > budget / 2
            verdict, requests = search.assess(self.evidence, hurried=is_late)
            if not requests or self.seconds >= budget:
                return verdict, search
            self.ask(*requests, threshold=self.question.threshold)


def turns_taken(turns: list[list[float]], threshold: float | None) -> list[list[float]]:
    """Each worker's turns, up to the pass at which a real round would have stopped."""
    error = bursts.enough_error(threshold) if threshold else 0
    for count in range(1, len(turns[0])):
        if bursts.are_enough(first := [own[:count] for own in turns], error):
            return first
    return turns


def find_causes(
    cost: Callable[[Swaps], float | Failure],
    needs: Mapping[str, Iterable[str]],
    noise: Noise,
    workloads: tuple[str, ...] = ("a",),
    suspect: str | None = None,
    threshold: float = 0.2,
) -> tuple[list[Culprit], list[Swaps]]:
    """Bisect two stacks whose first workload has that `cost`. Gives the causes and the hybrids."""
    stacks: list[Swaps] = [frozenset(), frozenset(needs)]
    case = Case(workloads[0], "fp16")

    def stack_of(swaps: Swaps) -> int:
        if swaps not in stacks:
            stacks.append(swaps)
        return stacks.index(swaps)

    lab = SimulatedLab(
        lambda s, c, _: cost(stacks[s]) if c == case else 1,
        noise,
        Criteria(workloads, threshold=threshold),
    )
    upgrades = [
        finding.upgrade for finding in lab.search(2)[0].findings if finding.upgrade.case == case
    ]
    if not upgrades:
        return [], []
    symptom = Symptom(lab, lab.question, upgrades[0])
    return CauseSearch(needs, stack_of, symptom, suspect).culprits(), stacks[2:]
