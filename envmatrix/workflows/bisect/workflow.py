"""From two stacks to a verdict on the upgrades between them, its causes and its remedies."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from envmatrix.analysis.decide import FEWEST_ROUNDS
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.search import Search
from envmatrix.analysis.symptom import OutOfBudget
from envmatrix.errors import BadInput
from envmatrix.locking.resolver import Resolver
from envmatrix.measure import caveats, scripts
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.long_look import Allowance
from envmatrix.measure.round_progress import announce_runs
from envmatrix.measure.searching import Searched, run_search
from envmatrix.measure.session import Session, open_session
from envmatrix.measure.stack_pool import StackPool
from envmatrix.measure.table import tabulate
from envmatrix.measure.testbed import Testbed
from envmatrix.model import defaults, units
from envmatrix.model.progress import Progress
from envmatrix.model.results import Bisection
from envmatrix.options import BisectOptions
from envmatrix.report import documents
from envmatrix.report import verdict as verdict_text
from envmatrix.stacks.names import completed
from envmatrix.workflows.bisect import (
    drivers,
    extended,
    patches,
    release_range,
    workload_dependencies,
)
from envmatrix.workflows.bisect.device import with_placements
from envmatrix.workflows.bisect.release_range import ReleaseRange
from envmatrix.workflows.bisect.root_cause import RootCauseSearch
from envmatrix.workflows.bisect.whole_run import WholeRunReview
from envmatrix.workflows.pins import baselines
from envmatrix.workflows.reduce.keeping import keep_findings
from envmatrix.workflows.setup import measuring
from envmatrix.workflows.setup.stacks import StackReader
from envmatrix.workflows.setup.toolchain import Toolchain


def bisect(options: BisectOptions, progress: Progress, command_line: str) -> Bisection:
    benchmark = measuring.benchmark_options(options)
    toolchain = Toolchain.of(options, progress)
    releases = _release_range(options, StackReader(options, progress), toolchain.resolver)
    with measuring.open_testbed(toolchain, options, command_line) as testbed:
        releases = workload_dependencies.added_to(releases, benchmark, testbed)
        releases = patches.with_cheap_patches(releases, testbed)
        return scripts.measured_rightly(
            benchmark, lambda own: _bisect(testbed, releases, own, options, command_line), progress
        )


def _release_range(options: BisectOptions, reader: StackReader, resolver: Resolver) -> ReleaseRange:
    start, stop = options.first, options.last
    if start and stop and not options.matrix:
        start, stop = completed(start, stop), completed(stop, start)
    first = None if start is None else reader.named(start, "--from")
    last = None if stop is None else reader.named(stop, "--to")
    if options.matrix:
        return release_range.of_matrix(reader.of_matrix(options.matrix), first, last)
    if not (first and last):
        raise BadInput("a bisect needs two ends", "give --from and --to, or --matrix FILE")
    return release_range.between(resolver, first, last, every_patch=options.every_patch)


def _bisect(
    testbed: Testbed,
    releases: ReleaseRange,
    benchmark: BenchmarkOptions,
    options: BisectOptions,
    command_line: str,
) -> Bisection:
    criteria = Criteria(
        workloads=benchmark.names,
        precision=benchmark.precision,
        find=options.find,
        threshold=options.threshold or units.parse_share(defaults.THRESHOLD),
        metric=benchmark.metric,
        followed=benchmark.followed,
        confirm_alone=bool(testbed.gpu),
    )
    count = len(releases.stacks)
    search = Search(count, criteria, seeks_causes=not options.no_causes)
    if options.every_patch:
        search.visited = list(range(count))
    is_of_drivers = testbed.is_cluster and drivers.differ(releases.stacks, benchmark)
    first = list(range(count) if is_of_drivers else search.visited)
    if testbed.gpu and not (options.workloads or options.command or is_of_drivers):
        benchmark = extended.in_reserve(benchmark)
    with open_session(
        testbed,
        releases.stacks,
        benchmark,
        command_line=command_line,
        question=options.find,
        first=first,
        essential=(0, count - 1),
        budget=options.budget,
        long_allowance=Allowance.of_budget(options.budget, benchmark),
        threshold=options.threshold,
        checks_scripts=True,
    ) as session:
        names = session.benchmark.names
        criteria = replace(criteria, workloads=names, others=len(session.benchmark.reserve))
        search.criteria = criteria
        announce_runs(
            testbed.progress, benchmark, stacks=len(first), rounds=FEWEST_ROUNDS, at_least=True
        )
        found = _search_drivers(session, criteria) if is_of_drivers else run_search(session, search)
        if found.verdict.answer == "none" and session.benchmark.reserve:
            found = extended.go_on(session, search, found)
        verdict = with_placements(found.verdict, session.evidence)
        shown: Sequence[int] = found.path
        notes = [*found.notes, *_notes(session.pool, found, options.budget)]
        if not is_of_drivers:
            review = WholeRunReview(session, search.criteria, found.path, verdict)
            verdict = replace(verdict, side_changes=review.side_changes())
            notes += review.notes()
        if verdict.findings and not (options.no_causes or is_of_drivers):
            root_causes = RootCauseSearch(session, search.criteria, releases, found.path)
            verdict = with_placements(root_causes.explain(verdict), session.evidence)
            shown = root_causes.path
            notes += root_causes.notes
        unmeasured = patches.unmeasured(releases, session, shown)
        if unmeasured and verdict.answer != "none":
            notes.append(verdict_text.passed_over(unmeasured))
        table = tabulate(session, shown, notes)
        baselines.record(session, verdict)
        keep_findings(session, verdict.findings, criteria.threshold)
        result = Bisection(
            verdict=verdict,
            table=replace(table, notes=(*caveats.slower_all_along(table), *table.notes)),
            find=options.find,
            threshold=criteria.threshold,
            excluded=releases.excluded,
            is_cut_short=found.is_cut_short,
            path=found.path,
            unmeasured=unmeasured,
        )
        session.finish(verdict.answer, documents.bisection(result))
    return result


def _search_drivers(session: Session, criteria: Criteria) -> Searched:
    search = drivers.DriverSearch(session, criteria)
    try:
        search.measure()
        is_cut_short = False
    except OutOfBudget:
        is_cut_short = True
    return Searched(
        verdict=search.verdict(),
        path=tuple(range(session.pool.given)),
        is_cut_short=is_cut_short,
        notes=tuple(search.notes()),
    )


def _notes(pool: StackPool, found: Searched, budget: float) -> Iterator[str]:
    if found.is_cut_short:
        yield f"The budget of {units.duration(budget)} ended before every upgrade was decided."
    pythons = dict.fromkeys(pool.locks[n].python for n in found.path if n in pool.locks)
    if len(pythons) > 1:
        yield f"Python changes along the range too: {', '.join(pythons)}."
