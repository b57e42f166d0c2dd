"""Going on to the extended workloads, once the standard benchmark is cleared on a GPU."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from envmatrix.analysis.decide import standing
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.search import Search
from envmatrix.measure import workloads
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.searching import Searched, run_search
from envmatrix.measure.session import Session
from envmatrix.model.measurement import Case
from envmatrix.report import layout

_NOT_REACHED = "the budget ended first. `--workload extended` measures them alone"
_UNDECIDED = "there were too few rounds to decide"


def in_reserve(benchmark: BenchmarkOptions) -> BenchmarkOptions:
    return replace(benchmark, reserve=workloads.chosen(["extended"]))


def go_on(session: Session, search: Search, cleared: Searched) -> Searched:
    """Search the session's reserve with the budget that is left.

    The workloads that get an answer join the session's and the search's own. The others are only
    notes, and leave the all-clear standing.
    """
    names = [workload.name for workload in session.benchmark.reserve]
    standard = search.criteria.workloads
    with session.purpose("extended workloads"):
        search.criteria = search.criteria.of_only(names)
        found = run_search(session, search)
    gaps = {name: gap for name in names if (gap := _gap(session, search.criteria, found, name))}
    if any(finding.upgrade.case.workload not in gaps for finding in found.verdict.findings):
        for finding in found.verdict.findings:
            gaps.pop(finding.upgrade.case.workload, None)
    else:
        search.start_over(cleared.path)
    answered = [name for name in names if name not in gaps]
    search.criteria = search.criteria.of_only([*standard, *answered])
    together = run_search(session, search)
    if together.verdict.answer == "inconclusive":
        search.criteria = search.criteria.of_only(standard)
        return replace(cleared, notes=tuple(_notes(dict.fromkeys(answered, _UNDECIDED) | gaps)))
    session.benchmark = session.benchmark.with_reserve(answered)
    is_cut_short = together.is_cut_short and bool(together.verdict.findings)
    return replace(together, is_cut_short=is_cut_short, notes=tuple(_notes(gaps)))


def _gap(session: Session, criteria: Criteria, found: Searched, workload: str) -> str | None:
    """Why a workload has no answer. That a release cannot run it at all is none."""
    verdict = found.verdict
    case = Case(workload, criteria.precision)
    own = [finding for finding in verdict.findings if finding.upgrade.case == case]
    if any(finding.upgrade.ratio for finding in own):
        return None
    standings = {
        session.pool.stacks[stack].name: standing(session.evidence, stack, case)
        for stack in found.path
    }
    failures = {name: seen.failure for name, seen in standings.items() if seen.failure}
    if failures:
        reason = next(iter(failures.values())).reason.rstrip(".")
        return f"it does not run in {layout.listed(list(failures))} ({reason})"
    if own:
        return None
    if any(seen.state == "unseen" for seen in standings.values()):
        return _NOT_REACHED
    undecided = [upgrade for upgrade in verdict.undecided if upgrade.case == case]
    if not undecided:
        return None
    for upgrade in undecided:
        if upgrade.ratio and upgrade.ratio.value**criteria.sign > 1 + criteria.threshold:
            after = session.pool.stacks[upgrade.after].name
            ratio = layout.spread(upgrade.ratio, unit="x")
            return f"{_UNDECIDED}; so far it is at {ratio} in {after}"
    return _UNDECIDED


def _notes(gaps: Mapping[str, str]) -> Iterator[str]:
    """One note for each reason."""
    for reason in dict.fromkeys(gaps.values()):
        names = layout.listed([name for name in gaps if gaps[name] == reason])
        lead = "Not reached" if reason == _NOT_REACHED else "Not covered"
        yield f"{lead}, of the extended workloads: {names}, as {reason}."
