"""A default bisect on a GPU goes on to the extended workloads. Each round takes 10 seconds."""

import random
from dataclasses import replace

import pytest
from support.sessions import GPU, Surroundings

from envmatrix.analysis import judge
from envmatrix.model.choices import BUILT_IN, EXTENDED
from envmatrix.model.measurement import Failure
from envmatrix.options import BisectOptions
from envmatrix.report import verdict as verdict_text
from envmatrix.stacks.names import parse_stack
from envmatrix.workflows.bisect import workflow
from envmatrix.workflows.bisect.release_range import ReleaseRange
from envmatrix.workflows.setup import measuring


@pytest.fixture
def bisect(tmp_path):
    """`truth` has what the newer stack does to a workload: a slowdown, or a failure."""

    def run(truth, *, gpu=GPU, stacks=("tf2.15", "tf2.16"), **given):
        around = Surroundings(tmp_path, gpu=gpu)
        noise = random.Random(0)

        def changed(measurement):
            change = truth.get(measurement.case.workload, 1) if measurement.stack else 1
            if isinstance(change, Failure):
                return replace(measurement, seconds=(), failure=change)
            seconds = tuple(one * change * noise.gauss(1, 0.005) for one in measurement.seconds)
            return replace(measurement, seconds=seconds)

        around.executor.spoil = lambda plan, measured: replace(
            measured, measurements=tuple(map(changed, measured.measurements))
        )
        options = BisectOptions(first=stacks[0], last=stacks[1], no_causes=True, **given)
        releases = ReleaseRange(tuple(map(parse_stack, stacks)))
        benchmark = measuring.benchmark_options(options)
        result = workflow._bisect(around._testbed, releases, benchmark, options, "bisect")
        run.tried = {one.name for plan in around.executor.plans for one in plan.workloads}
        return result

    return run


def test_an_all_clear_covers_the_extended_workloads_too(bisect):
    result = bisect({})
    assert result.verdict.answer == "none"
    assert result.table.workloads == (*BUILT_IN, *EXTENDED)
    assert "lstm or fit" in verdict_text.answer(result)


def test_a_slowdown_that_only_an_extended_workload_shows_is_found(bisect):
    result = bisect({"stem": 3})
    assert result.verdict.answer == "regression"
    assert [finding.upgrade.case.workload for finding in result.verdict.findings] == ["stem"]


def test_a_finding_among_the_six_ends_the_search(bisect):
    assert bisect({"conv": 3}).verdict.answer == "regression"
    assert bisect.tried == set(BUILT_IN)


def test_a_cpu_gets_only_the_six(bisect):
    assert bisect({"stem": 3}, gpu=None).verdict.answer == "none"
    assert bisect.tried == set(BUILT_IN)


def test_named_workloads_are_all_that_is_measured(bisect):
    assert bisect({"stem": 3}, workloads=BUILT_IN).verdict.answer == "none"
    assert bisect.tried == set(BUILT_IN)


@pytest.mark.parametrize("budget", range(20, 80, 10))
def test_the_all_clear_stands_wherever_the_budget_ends_and_says_what_it_lacks(bisect, budget):
    result = bisect({}, budget=budget)
    notes = " ".join(result.table.notes)
    assert result.verdict.answer == "none"
    assert not result.is_cut_short
    assert {name for name in EXTENDED if name in notes} == set(EXTENDED) - {*result.table.workloads}


def test_a_slowdown_that_is_not_yet_proved_is_named(bisect):
    result = bisect({"stem": 3}, budget=50)
    assert result.verdict.answer == "none"
    assert "stem" not in result.table.workloads
    assert any("stem" in note and "3.0" in note for note in result.table.notes)


@pytest.mark.parametrize("kind", ["error", "unsupported"])
def test_a_workload_that_a_release_cannot_run_is_only_a_note(bisect, kind):
    result = bisect({"fit": Failure(kind, "no ptxas")})
    assert result.verdict.answer == "none"
    assert result.table.workloads == (*BUILT_IN, *EXTENDED[:-1])
    assert any("fit, as it does not run in tf2.16" in note for note in result.table.notes)


@pytest.mark.parametrize("given", [{}, {"workloads": ("extended",)}])
def test_keras_fit_is_left_out_for_another_framework(bisect, given):
    result = bisect({}, stacks=("torch2.3", "torch2.4"), **given)
    assert result.verdict.answer == "none"
    assert result.table.workloads[-1] == "lstm"
    assert "fit" not in bisect.tried


def test_all_eleven_workloads_share_one_error_rate_from_the_first_round(bisect, monkeypatch):
    counts = set()
    decide = judge.decide

    def counted(change, threshold, comparisons):
        counts.add(comparisons)
        return decide(change, threshold, comparisons)

    monkeypatch.setattr(judge, "decide", counted)
    bisect({})
    assert counts == {len(BUILT_IN) + len(EXTENDED)}
