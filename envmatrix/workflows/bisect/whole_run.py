"""What a verdict should say of the long look, beside its findings."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator, Sequence

from envmatrix.analysis import long_look, readings, scores, side_changes, traces
from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.readings import WHOLE_RUN
from envmatrix.measure.session import Session
from envmatrix.model.measurement import Case, Trace
from envmatrix.model.results import SideChange, Upgrade, Verdict
from envmatrix.report import findings, layout
from envmatrix.report.metrics import significant


class WholeRunReview:
    """This review reads the traces of a finished search, for side changes and for notes."""

    def __init__(
        self, session: Session, criteria: Criteria, path: Sequence[int], verdict: Verdict
    ) -> None:
        self._session = session
        self._evidence = session.evidence
        self._criteria = criteria
        self._path = path
        self._verdict = verdict

    def side_changes(self) -> tuple[SideChange, ...]:
        criteria = self._criteria
        if criteria.metric != "time" or criteria.find != "regression":
            return ()
        return tuple(
            change
            for workload in self._session.benchmark.workloads
            if workload.name in criteria.followed or not workload.is_built_in
            for change in side_changes.of_case(
                self._evidence, Case(workload.name, criteria.precision), self._path
            )
        )

    def notes(self) -> Iterator[str]:
        criteria = self._criteria
        for workload in criteria.workloads:
            case = Case(workload, criteria.precision)
            if criteria.metric == "score":
                yield from self._of_score(case)
            elif criteria.metric == "leak":
                yield from self._of_leak(case)
            elif workload in criteria.followed:
                yield from self._of_time(case)

    def _of_time(self, case: Case) -> Iterator[str]:
        ends = long_look.ends(self._evidence, case, self._path)
        if not ends:
            return
        found = [f.upgrade for f in self._verdict.findings if f.upgrade.case == case]
        if self._evidence.reading(case.workload) in WHOLE_RUN:
            for upgrade in found:
                yield from self._how_it_is_slower(upgrade)
            if not found:
                yield from self._unplaced(case, *ends)
        else:
            yield from self._late_failures(case, ends)
            if not long_look.agrees(self._evidence, self._criteria, case, *ends):
                yield self._unsettled(case, *ends)
                return
        yield from self._cut_short(case, ends)

    def _how_it_is_slower(self, upgrade: Upgrade) -> Iterator[str]:
        """Only a creep or stalls can make the mean worse than the typical step."""
        case = upgrade.case
        if not upgrade.ratio or self._criteria.find != "regression":
            return
        steady = readings.steady_blocks(self._evidence.sound_rounds(case), clipped=True)
        pair = (upgrade.before, upgrade.after)
        spans = [
            list(zip(*(traces.thirds(own[stack]) for stack in pair), strict=False))
            for own in steady.values()
            if all(stack in own for stack in pair)
        ]
        if not spans:
            return
        spans = [own for own in spans if len(own) == len(max(spans, key=len))]
        ratios = [
            statistics.median(traces.step_time(now) / traces.step_time(was) for was, now in third)
            for third in zip(*spans, strict=True)
        ]
        name = self._name(upgrade.after)
        step = 1 + self._criteria.threshold / 2
        if len(ratios) == 3 and ratios[0] * step < ratios[1] < ratios[2] / step:
            early, _, late = (_span(blocks) for _, blocks in spans[0])
            yield (
                f"In {name}, {case.workload} gets slower the longer it runs: its step takes "
                f"{layout.figure(ratios[0])}x as long as before over {early}, "
                f"and {layout.figure(ratios[2])}x over {late}."
            )
            return
        excess = self._evidence.excess("whole-run-unclipped", case, upgrade.before, upgrade.after)
        least = max(self._evidence.gauge.tolerance, math.log(upgrade.ratio.value) / 3)
        if excess and statistics.fmean(excess) > least:
            early_ratio = upgrade.ratio.value / math.exp(statistics.fmean(excess))
            yield (
                f"In {name}, {case.workload} stalls, or slows down later: a typical early step "
                f"takes {layout.figure(early_ratio)}x as long as before. The mean is what counts."
            )

    def _unplaced(self, case: Case, first: int, last: int) -> Iterator[str]:
        """The search may have ended before it knew at which upgrade the two ends part."""
        overall = self._evidence.contrast(case, first, last, alone=self._criteria.alone)
        limit = math.log1p(self._criteria.threshold)
        if overall and self._criteria.sign * overall.mean >= limit:
            yield f"Over the whole run, {self._compared(case, first, last, self._evidence)}."

    def _unsettled(self, case: Case, first: int, last: int) -> str:
        whole_run = self._evidence.by("whole-run")
        text = f"The long look at {case.workload} was cut short before it was sure."
        if whole_run.contrast(case, first, last, alone=self._criteria.alone):
            steps = min(self._longest(case, stack).steps for stack in (first, last))
            text += f" Over {steps} steps, {self._compared(case, first, last, whole_run)}."
        return f"{text} A larger --budget, or --steps, gives it more time."

    def _cut_short(self, case: Case, ends: tuple[int, int]) -> Iterator[str]:
        longest = [self._longest(case, stack) for stack in ends]
        if any(trace.is_cut_short for trace in longest):
            steps = max(min(trace.steps for trace in longest), 1)
            yield (
                f"The long look at {case.workload} was cut short by its time, at step {steps}. "
                "What comes later is not covered: --steps N follows it further."
            )

    def _late_failures(self, case: Case, ends: tuple[int, int]) -> Iterator[str]:
        for stack in ends:
            own = self._traces(case, stack)
            if failed := [trace for trace in own if trace.failure]:
                last = failed[-1]
                assert last.failure
                yield (
                    f"In {self._name(stack)}, {case.workload} failed in {len(failed)} of "
                    f"{layout.counted(len(own), 'long look')}, after step {max(last.steps, 1)}: "
                    f"{last.failure.reason}"
                )

    def _of_leak(self, case: Case) -> Iterator[str]:
        if steps := max(self._longest(case, stack).steps for stack in self._path):
            yield (
                f"Over {steps} steps, a leak of {case.workload} under "
                f"{significant(traces.smallest_leak(steps) / 1000)} kB a step cannot be told from "
                "none. More --steps show smaller ones."
            )

    def _of_score(self, case: Case) -> Iterator[str]:
        for stack in self._path:
            seen = (sighting.measurement for sighting in self._evidence.sightings(stack, case))
            found = [one.score for one in seen if one.score is not None and not one.failure]
            if len(found) < 2:
                continue
            name = self._name(stack)
            if spread := statistics.stdev(found):
                yield (
                    f"Between {len(found)} seeds in {name}, the score of {case.workload} has a "
                    f"spread of {significant(spread, 2)}. A change counts from "
                    f"{scores.SPREADS} spreads."
                )
            else:
                least = self._evidence.gauge.threshold or scores.WITHOUT_SPREAD
                yield (
                    f"The score of {case.workload} in {name} is the same under every seed, so "
                    f"there is no spread to judge by. A change counts from {least * 100:g}%."
                )
            return

    def _compared(self, case: Case, first: int, last: int, evidence: Evidence) -> str:
        overall = evidence.contrast(case, first, last, alone=self._criteria.alone)
        assert overall
        found = findings.factor(overall.estimate, "time")
        return (
            f"{case.workload} in {self._name(last)} is {found.size} {found.link} "
            f"{self._name(first)} ({found.interval})"
        )

    def _traces(self, case: Case, stack: int) -> list[Trace]:
        seen = (s.measurement for s in self._evidence.by("time").sightings(stack, case))
        return [found.trace for found in seen if found.trace and not found.failure]

    def _longest(self, case: Case, stack: int) -> Trace:
        return max(self._traces(case, stack), key=lambda trace: trace.steps, default=Trace())

    def _name(self, stack: int) -> str:
        return self._session.pool.summary(stack).name


def _span(blocks: traces.Blocks) -> str:
    return f"steps {blocks[0].end - blocks[0].steps + 1} to {blocks[-1].end}"
