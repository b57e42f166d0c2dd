"""The long look keeps to its allowance, whether rounds run one by one or all at once."""

from dataclasses import replace

import pytest
from support.sessions import Surroundings

from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.long_look import Allowance
from envmatrix.model.measurement import RoundRequest, Workload

PAIR = ("tf2.9", "tf2.10")
MINUTE = Allowance(60, followers=4)  # two stacks at two precisions


@pytest.fixture
def benchmark(tmp_path):
    path = tmp_path / "own.py"
    path.write_text("make_step = lambda precision: lambda: None\n")
    return BenchmarkOptions((Workload("own", str(path)),))


def followers(plan):
    return sum(len(worker.followed) for worker in plan.workers)


def allowed_seconds(plan):
    return followers(plan) * plan.long_look.seconds if followers(plan) else 0


@pytest.mark.parametrize("is_parallel", [False, True])
@pytest.mark.parametrize(("rounds", "seconds"), [(2, [20, 20]), (5, [20, 20, 20, 0, 0])])
def test_slow_steps_are_followed_until_the_allowance_is_spent(
    tmp_path, benchmark, is_parallel, rounds, seconds
):
    surroundings = Surroundings(tmp_path, is_parallel=is_parallel)
    executor = surroundings.executor
    executor.spoil = lambda plan, measured: replace(measured, long_seconds=allowed_seconds(plan))
    with surroundings.session(*PAIR, benchmark=benchmark, allowance=MINUTE) as session:
        session.measure([0, 1], ["own"], rounds)
    assert [allowed_seconds(plan) for plan in executor.plans] == pytest.approx(seconds)


@pytest.mark.parametrize("options", [{"steps": 500}, {"metric": "leak"}, {"metric": "score"}])
def test_a_long_look_that_was_asked_for_goes_with_every_round_of_a_cluster(
    tmp_path, benchmark, options
):
    surroundings = Surroundings(tmp_path, is_parallel=True)
    benchmark = replace(benchmark, **options)
    with surroundings.session(*PAIR, benchmark=benchmark, allowance=MINUTE) as session:
        session.measure([0, 1], ["own"], 5)
    assert [followers(plan) for plan in surroundings.executor.plans] == [4] * 5


def test_a_round_that_runs_only_for_the_long_look_keeps_it(tmp_path, benchmark):
    surroundings = Surroundings(tmp_path, is_parallel=True)
    with surroundings.session(*PAIR, benchmark=benchmark, allowance=MINUTE) as session:
        session.ask(RoundRequest((0, 1), "own", is_long=True), rounds_after=4)
    assert [followers(plan) for plan in surroundings.executor.plans] == [4] * 5
