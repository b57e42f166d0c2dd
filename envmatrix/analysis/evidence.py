"""Every round of a run, arranged for comparing stacks."""

from __future__ import annotations

import copy
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

from envmatrix.analysis import contrast, readings, scores, traces
from envmatrix.analysis.contrast import Contrast, Levels
from envmatrix.analysis.readings import WHOLE_RUN, OfRounds, Reading, WholeRun
from envmatrix.model.choices import Better, Metric
from envmatrix.model.measurement import Case, Measurement, Round

USUAL_THRESHOLD = 0.2


@dataclass(frozen=True, kw_only=True)
class Gauge:
    """A gauge says what is compared."""

    metric: Metric = "time"
    better: Better = "lower"  # for a score
    threshold: float | None = None  # if the user has chosen one

    @property
    def tolerance(self) -> float:
        """How far the long look and the bursts may differ, as a log, and still agree."""
        return math.log1p((self.threshold or USUAL_THRESHOLD) / 2)


@dataclass(frozen=True)
class Sighting:
    """A sighting is a measurement, with the round that it is from."""

    round: int
    alone: bool
    measurement: Measurement


class _OfCase:
    """This holds all that was measured of one case, and what has been worked out from that."""

    def __init__(self) -> None:
        self.sightings: dict[int, list[Sighting]] = defaultdict(list)  # by stack
        self.bursts: dict[int, Levels] = {}  # by round
        self.levels: dict[Reading, dict[int, Levels]] = {}
        self.pooled: dict[tuple[Reading, bool], tuple[float, int]] = {}


class Evidence:
    """The evidence compares stacks by the metric of its gauge.

    A step time is that of the bursts, until the long look at a workload tells another story. From
    then on only the long look counts for that workload, and a stack without one is as if unseen.
    """

    def __init__(self, rounds: Iterable[Round] = (), gauge: Gauge | None = None) -> None:
        self.gauge = gauge or Gauge()
        self._alone: list[bool] = []  # for each round
        self._cases: dict[Case, _OfCase] = defaultdict(_OfCase)
        self._whole_run: dict[str, WholeRun] = {}  # by workload
        self._fixed_reading: Reading | None = None
        for measured in rounds:
            self.add(measured)

    @property
    def rounds(self) -> int:
        return len(self._alone)

    def add(self, measured: Round) -> None:
        number = self.rounds
        self._alone.append(measured.alone)
        by_case: dict[Case, dict[int, Measurement]] = defaultdict(dict)
        for measurement in measured.measurements:
            by_case[measurement.case][measurement.stack] = measurement
        for case, measurements in by_case.items():
            own = self._cases[case]
            for stack, measurement in measurements.items():
                own.sightings[stack].append(Sighting(number, measured.alone, measurement))
            sound = {stack: seen for stack, seen in measurements.items() if not seen.failure}
            own.bursts[number] = readings.of_bursts(sound, alone=measured.alone)
            own.levels.clear()
            own.pooled.clear()
            followed = sorted(stack for stack, seen in measurements.items() if seen.trace)
            if self.reading(case.workload) == "time" and len(followed) > 1:
                self._weigh_long_look(case, followed)

    def reading(self, workload: str) -> Reading:
        return self._fixed_reading or self._whole_run.get(workload) or self.gauge.metric

    def by(self, reading: Reading) -> Evidence:
        """The same evidence, with every workload read in one way."""
        view = copy.copy(self)
        view._fixed_reading = reading
        return view

    def sightings(self, stack: int, case: Case) -> list[Sighting]:
        seen = self._cases[case].sightings.get(stack, [])
        reading = self.reading(case.workload)
        if reading in WHOLE_RUN:
            seen = [sighting for sighting in seen if _is_followed(sighting.measurement)]
        if reading in (*WHOLE_RUN, "leak", "score"):
            seen = [_with_late_failure(sighting) for sighting in seen]
        return seen

    def stacks(self, case: Case) -> list[int]:
        """The stacks in which a case was tried."""
        return list(self._cases[case].sightings)

    def shared_rounds(self, case: Case, first: int, second: int, *, alone: bool) -> int:
        """The rounds in which both were tried, whatever came of it."""
        seen = {s.round for s in self.sightings(first, case) if s.alone == alone}
        return sum(sighting.round in seen for sighting in self.sightings(second, case))

    def sound_rounds(self, case: Case) -> OfRounds:
        """The measurements that did not fail."""
        found: dict[int, dict[int, Measurement]] = defaultdict(dict)
        for stack in self.stacks(case):
            for sighting in self.sightings(stack, case):
                if not sighting.measurement.failure:
                    found[sighting.round][stack] = sighting.measurement
        return found

    def contrast(self, case: Case, before: int, after: int, *, alone: bool) -> Contrast | None:
        """After over before, from the rounds that had both."""
        rounds = [r for n, r in self._levels(case).items() if r and self._alone[n] == alone]
        pairs = [(r[before], r[after]) for r in rounds if before in r and after in r]
        own = self._of_pairs(pairs, case)
        reading = self.reading(case.workload)
        if own is None or own.rounds < 2 or reading == "score":
            return own
        pooled = self._cases[case].pooled
        if (reading, alone) not in pooled:
            pooled[reading, alone] = contrast.pooled_variance(rounds)
        variance, freedom = pooled[reading, alone]
        return contrast.strengthened(own, 2 * variance, freedom)

    def across(self, before: tuple[int, Case], after: tuple[int, Case]) -> Contrast | None:
        """After over before, where the two may differ in precision as well."""
        old, old_case = before
        new, new_case = after
        bottom = self._rounds(old, old_case)
        top = self._rounds(new, new_case)
        pairs = [(bottom[n][old], top[n][new]) for n in top.keys() & bottom]
        return self._of_pairs(pairs, old_case)

    def time(self, stack: int, case: Case) -> Contrast | None:
        return contrast.among_peers(stack, list(self._rounds(stack, case).values()))

    def quotient(self, stack: int, over: Case, under: Case) -> Contrast | None:
        """One case over another in the same stack, such as fp32 over fp16."""
        top = self._rounds(stack, over)
        bottom = self._rounds(stack, under)
        quotients = [
            {s: top[number][s] - bottom[number][s] for s in top[number].keys() & bottom[number]}
            for number in top.keys() & bottom
        ]
        return contrast.among_peers(stack, quotients)

    def excess(self, reading: WholeRun, case: Case, before: int, after: int) -> list[float]:
        """For each round, how much worse an upgrade is over the whole run than in the bursts."""
        was = self._excesses(reading, case, before)
        now = self._excesses(reading, case, after)
        return [now[number] - was[number] for number in now if number in was]

    def own_excess(self, stack: int, case: Case) -> list[float]:
        """For each round, how much longer a stack's mean step is than its typical one."""
        return list(self._excesses("whole-run", case, stack).values())

    def late_failures(self, stack: int, case: Case) -> list[bool]:
        """For each launch that got as far as the long look, whether it failed there."""
        seen = (sighting.measurement for sighting in self._cases[case].sightings.get(stack, []))
        return [bool(found.trace.failure) for found in seen if found.trace and not found.failure]

    def _excesses(self, reading: WholeRun, case: Case, stack: int) -> dict[int, float]:
        whole_run = self.by(reading)
        long = whole_run._levels(case)
        short = self._cases[case].bursts
        return {
            seen.round: long[seen.round][stack] - short[seen.round][stack]
            for seen in whole_run.sightings(stack, case)
            if stack in long.get(seen.round, ())
            and seen.measurement.trace
            and traces.after_first_steps(seen.measurement.trace.blocks)
        }

    def _weigh_long_look(self, case: Case, followed: list[int]) -> None:
        """The whole run takes over from the bursts once it surely differs between two stacks."""
        for before, after in dict.fromkeys([(followed[0], followed[-1]), *pairwise(followed)]):
            was = self.late_failures(before, case)
            if len(was) > 1 and not any(was) and sum(self.late_failures(after, case)) > 1:
                self._whole_run[case.workload] = "whole-run"
                return
            for reading in WHOLE_RUN:
                excess = contrast.sample(self.excess(reading, case, before, after))
                if excess and abs(excess.mean) > max(self.gauge.tolerance, excess.margin()):
                    self._whole_run[case.workload] = reading
                    return

    def _of_pairs(self, pairs: list[tuple[float, float]], case: Case) -> Contrast | None:
        found = contrast.sample([after - before for before, after in pairs])
        if not found or self.reading(case.workload) != "score":
            return found
        before, after = zip(*pairs, strict=True)
        return scores.judged(found, before, after, least=self.gauge.threshold)

    def _levels(self, case: Case) -> dict[int, Levels]:
        own = self._cases[case]
        reading = self.reading(case.workload)
        if reading == "time":
            return own.bursts
        if reading not in own.levels:
            own.levels[reading] = readings.levels(
                reading, self.sound_rounds(case), self.gauge.better
            )
        return own.levels[reading]

    def _rounds(self, stack: int, case: Case) -> dict[int, Levels]:
        """The rounds in which this stack has a level, by number."""
        return {number: found for number, found in self._levels(case).items() if stack in found}


def _is_followed(measurement: Measurement) -> bool:
    """A stack that could not be built counts too, or it would be asked for without end."""
    return bool(measurement.trace or (measurement.failure and measurement.failure.untried))


def _with_late_failure(sighting: Sighting) -> Sighting:
    found = sighting.measurement
    if found.failure or not (found.trace and found.trace.failure):
        return sighting
    return replace(sighting, measurement=replace(found, failure=found.trace.failure))
