"""Failures as rates: the real search, causes and remedies, on made-up launches."""

import itertools
import math
import random

import pytest
from simulation import SimulatedLab, find_causes, flaky, lognormal

from envmatrix.analysis import failures, remedies
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.symptom import Symptom, narrowest_span
from envmatrix.model.measurement import Case, Failure
from envmatrix.model.results import Launches

CASE = Case("train.py", "fp16")
ERROR = Failure("error", "ValueError: no")


def lab_of(truth, seed=0, workloads=("train.py",), **question):
    return SimulatedLab(truth, lognormal(0.02, seed), Criteria(workloads, **question))


def at_rates(rates, seed=0, times=lambda *_: 1, **question):
    return lab_of(flaky(rates.__getitem__, random.Random(seed), times), seed, **question)


def repeating(*outcomes):
    """Each stack goes round its own list of outcomes, at each precision."""
    cycles = {}
    return lambda stack, case, _: next(
        cycles.setdefault((stack, case), itertools.cycle(outcomes[stack]))
    )


def spans(verdict):
    return [(f.kind, f.upgrade.before, f.upgrade.after) for f in verdict.findings]


def launched(lab, length, case=CASE):
    return [len(lab.evidence.sightings(stack, case)) for stack in range(length)]


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5, 0.7, 0.9])
def test_the_odds_of_a_change_that_is_not_there_average_at_most_one(rate):
    def chance(failed, total):
        return math.comb(total, failed) * rate**failed * (1 - rate) ** (total - failed)

    for first, second in [(1, 1), (2, 9), (5, 5), (20, 3), (15, 15)]:
        mean = sum(
            chance(a, first)
            * chance(b, second)
            * math.exp(failures.log_proof(Launches(a, first), Launches(b, second)))
            for a in range(first + 1)
            for b in range(second + 1)
        )
        assert mean <= 1


@pytest.mark.parametrize("length", [2, 5])
def test_a_failure_that_every_stack_has_is_no_finding(length):
    answers = [at_rates([0.3] * length, seed).search(length)[0].answer for seed in range(30)]
    assert "regression" not in answers
    assert answers.count("none") >= 28


def test_a_failure_that_goes_from_never_to_mostly_is_found_with_how_often():
    verdict, _ = lab_of(repeating([1], [1], [1, ERROR, ERROR], [ERROR, 1, ERROR])).search(4)
    assert spans(verdict) == [("fails", 1, 2)]
    before, after = verdict.findings[0].upgrade.launches
    assert before.failed == 0
    assert after.rate == pytest.approx(2 / 3, abs=0.1)
    assert verdict.findings[0].precision_specific is False
    assert verdict.findings[0].recovered is None


def test_a_failure_that_goes_from_sometimes_to_always_is_found():
    assert spans(lab_of(repeating([1, 1, ERROR], [ERROR])).search(2)[0]) == [("fails", 0, 1)]


def test_a_failure_of_the_control_leads_to_one_that_was_missed_by_luck():
    lucky = iter([1, 1])

    def truth(stack, case, alone):
        if stack == 0:
            return 1
        return next(lucky, ERROR) if case == CASE else ERROR

    lab = SimulatedLab(truth, lognormal(0.0001, 0), Criteria(("train.py",)))
    assert spans(lab.search(2)[0]) == [("fails", 0, 1)]


def test_the_times_of_a_flaky_workload_are_still_compared():
    for seed in range(10):
        lab = at_rates([0.4] * 3, seed, lambda stack, *_: 2 if stack == 2 else 1)
        assert spans(lab.search(3)[0]) == [("slower", 1, 2)]


@pytest.mark.parametrize(
    ("workload", "failure", "launches"),
    [
        ("train.py", Failure("import", "ImportError: libx.so"), 2),
        ("train.py", Failure("error", "ModuleNotFoundError: No module named 'x'"), 2),
        ("dense", ERROR, 2),
        ("train.py", ERROR, 5),
        ("dense", Failure("crash", "signal 11"), 5),
    ],
)
def test_a_failure_that_always_comes_takes_few_launches(workload, failure, launches):
    lab = lab_of(repeating([1], [failure]), workloads=(workload,))
    assert spans(lab.search(2)[0]) == [("fails", 0, 1)]
    assert max(launched(lab, 2, Case(workload, "fp16"))) == launches


def test_only_the_stacks_near_a_failure_are_launched_again():
    truth = repeating(*[[1]] * 7, [ERROR])
    lab = SimulatedLab(truth, lognormal(0.0001, 0), Criteria(("train.py",)))
    assert spans(lab.search(8)[0]) == [("fails", 6, 7)]
    assert launched(lab, 4) == [2] * 4


def test_a_workload_that_never_runs_is_not_launched_again_and_again():
    lab = lab_of(lambda *_: ERROR)
    assert lab.search(4)[0].answer == "inconclusive"
    assert launched(lab, 4) == [2] * 4


def test_an_import_that_is_seen_to_fail_by_chance_is_a_rate_too():
    away = Failure("import", "OSError: stale file handle")
    verdict, _ = lab_of(repeating([away, 1], [away, away, 1, 1])).search(2)
    assert verdict.answer == "none"


def test_failures_that_come_only_on_a_shared_gpu_are_no_finding():
    shared = itertools.cycle([ERROR, ERROR, 1])
    lab = lab_of(
        lambda stack, case, alone: next(shared) if stack and not alone else 1, confirm_alone=True
    )
    assert lab.search(2)[0].answer == "none"


def test_an_old_end_that_never_ran_clears_nothing():
    verdict, _ = lab_of(repeating([ERROR], [1], [1])).search(3)
    assert verdict.answer == "inconclusive"
    assert verdict.without_baseline == (CASE,)
    assert verdict.last_good is None


def test_an_old_end_that_never_ran_hides_neither_a_fix_nor_a_later_regression():
    assert spans(lab_of(repeating([ERROR], [1]), find="fix").search(2)[0]) == [("fixed", 0, 1)]
    verdict, _ = lab_of(repeating([ERROR], [1], [2])).search(3)
    assert spans(verdict) == [("slower", 1, 2)]
    assert verdict.without_baseline == ()


def test_a_lucky_hybrid_puts_no_blame_on_another_package():
    names = [f"p{n:02}" for n in range(16)]
    blamed = []
    for seed in range(30):
        rng = random.Random(seed)
        culprits, _ = find_causes(
            lambda swaps, rng=rng: ERROR if "p05" in swaps and rng.random() < 0.7 else 1,
            dict.fromkeys(names, ()),
            lognormal(0.02, seed),
        )
        blamed += [min(culprit.unit) for culprit in culprits]
    assert set(blamed) == {"p05"}
    assert len(blamed) >= 25


def test_a_lucky_patch_release_is_not_taken_for_a_good_one():
    lab = lab_of(repeating([1], [ERROR, ERROR, 1], [1], [1, 1, *[ERROR] * 6], [1, ERROR, ERROR]))
    symptom = Symptom(lab, lab.question, lab.search(2)[0].findings[0].upgrade)
    assert narrowest_span(symptom, 5, [0, 2, 3, 4, 1].__getitem__) == (1, 2)


@pytest.mark.parametrize("bad", [[ERROR, ERROR, 1], [ERROR], [2]])
@pytest.mark.parametrize(
    ("remedy", "works"), [([1], True), ([1.7], False), ([1, ERROR, ERROR, ERROR], False)]
)
def test_a_remedy_works_only_if_it_keeps_running_and_is_not_slower(bad, remedy, works):
    lab = lab_of(repeating([1], bad, remedy))
    upgrade = lab.search(2)[0].findings[0].upgrade
    remedies.try_out(lab, lab.question, upgrade, [(2, "fp16")])
    assert remedies.outcome(lab.evidence, lab.question, upgrade, 2, "fp16").works is works


@pytest.mark.parametrize(("times", "works"), [([0.96, 1.3], True), ([1.06, 1.44], False)])
def test_a_noisy_remedy_gets_more_rounds_only_while_it_looks_good(times, works):
    lab = SimulatedLab(repeating([1], [3], times), lognormal(0.0001, 0), Criteria(("train.py",)))
    upgrade = lab.search(2)[0].findings[0].upgrade
    remedies.try_out(lab, lab.question, upgrade, [(2, "fp16")])
    assert remedies.outcome(lab.evidence, lab.question, upgrade, 2, "fp16").works is works
    assert (launched(lab, 3)[2] > 6) is works
