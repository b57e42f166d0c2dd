"""The real search and statistics, on made-up times."""

import math
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulation import SimulatedLab, lognormal

from envmatrix.analysis.bursts import levels
from envmatrix.analysis.contrast import Contrast
from envmatrix.analysis.decide import decide
from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.search import Search
from envmatrix.model.measurement import Case, Failure, Measurement, Round

FP16 = Case("a", "fp16")


def search(truth, length=6, noise=0.02, seed=0, **question):
    lab = SimulatedLab(truth, lognormal(noise, seed), Criteria(**{"workloads": ("a",), **question}))
    return *lab.search(length), lab.evidence


def fp16(*times):
    return lambda stack, case, alone: times[stack] if case == FP16 else 1


def spans(verdict):
    return [(f.kind, f.upgrade.before, f.upgrade.after) for f in verdict.findings]


def test_no_change_is_an_answer_with_a_bound():
    verdict, _, evidence = search(fp16(1, 1, 1, 1, 1, 1))
    assert (verdict.answer, verdict.findings, verdict.last_good) == ("none", (), 5)
    assert 1 < verdict.ruled_out < 1.2
    assert evidence.rounds <= 3


def test_a_bad_release_between_good_ends_is_found():
    verdict, *_ = search(fp16(1, 1, 2, 1, 1, 1))
    assert spans(verdict) == [("slower", 1, 2)]
    (finding,) = verdict.findings
    assert finding.upgrade.ratio.interval[0] < 2 < finding.upgrade.ratio.interval[1]
    assert (finding.precision_specific, finding.recovered, verdict.last_good) == (True, 3, 1)
    assert [(upgrade.kind, upgrade.after) for upgrade in verdict.asides] == [("faster", 3)]


def test_rounds_for_a_note_run_only_the_precision_that_it_is_about():
    control = Case("a", "fp32")
    verdict, _, evidence = search(
        lambda s, case, _: 1.4 if case == control and s > 2 else 1, noise=0.04
    )
    assert [(upgrade.case, upgrade.after) for upgrade in verdict.asides] == [(control, 3)]
    assert len(evidence.sightings(3, control)) > len(evidence.sightings(3, FP16))


def test_the_control_runs_beside_a_finding_for_as_long_as_that_is_open():
    _, _, evidence = search(fp16(1, 1, 1, 1.4, 1.4, 1.4))
    assert len(evidence.sightings(3, Case("a", "fp32"))) == len(evidence.sightings(3, FP16)) > 2


@pytest.mark.parametrize("seed", range(5))
def test_a_fine_threshold_finds_a_small_slowdown_through_much_noise(seed):
    verdict, *_ = search(fp16(1, 1, 1, 1.1, 1.1, 1.1), noise=0.05, seed=seed, threshold=0.05)
    assert spans(verdict) == [("slower", 2, 3)]


@pytest.mark.parametrize(("threshold", "most"), [(0.5, 0.55), (0.2, 0.25), (0.05, 0.0625)])
def test_the_grace_of_an_all_clear_shrinks_with_a_fine_threshold(threshold, most):
    def decision(upper_end):
        change = Contrast(0, error=1, freedom=7, rounds=6)
        change = replace(change, error=math.log1p(upper_end) / change.margin())
        return decide(change, threshold, comparisons=1)

    assert decision(most - 0.001) == "cleared"
    assert decision(most + 0.001) == "open"


@pytest.mark.parametrize(
    ("slowdown", "seeks_causes", "hurried", "goes_on"),
    [(9, True, True, False), (9, True, False, True), (9, False, True, True), (1, True, True, True)],
)
def test_late_in_the_budget_a_findings_cause_comes_before_clearing_the_rest(
    slowdown, seeks_causes, hurried, goes_on
):
    evidence = Evidence()
    for luck in (0.8, 1.25) * 3:
        times = (1, luck, slowdown * luck)
        evidence.add(Round(tuple(Measurement(n, FP16, (t,)) for n, t in enumerate(times))))
    found = Search(3, Criteria(("a",)), seeks_causes=seeks_causes)
    verdict, requests = found.assess(evidence, hurried=hurried)
    assert (0, 1) in [(upgrade.before, upgrade.after) for upgrade in verdict.undecided]
    assert bool(requests) == goes_on


def test_every_upgrade_is_reported():
    assert spans(search(fp16(1, 1.5, 1.5, 1.5, 3, 3))[0]) == [("slower", 0, 1), ("slower", 3, 4)]


def test_a_fix_is_the_other_way():
    verdict, *_ = search(fp16(9, 9, 9, 1, 1, 3), find="fix")
    assert (verdict.answer, spans(verdict)) == ("fix", [("faster", 2, 3)])
    assert verdict.findings[0].upgrade.ratio.value == pytest.approx(1 / 9, rel=0.1)


def test_a_change_in_both_precisions_is_not_specific():
    verdict, *_ = search(lambda stack, case, alone: 2 if stack > 2 else 1)
    assert [finding.precision_specific for finding in verdict.findings] == [False]
    assert verdict.asides == ()


def test_a_change_in_the_control_alone_is_only_a_note():
    verdict, *_ = search(lambda stack, case, alone: 2 if stack > 2 and case != FP16 else 1)
    assert verdict.answer == "none"
    assert [(s.case.precision, s.kind, s.after) for s in verdict.asides] == [("fp32", "slower", 3)]


@pytest.mark.parametrize(("case", "ratio"), [(Case("a", "fp32"), 2), (FP16, 0.5)])
def test_a_large_change_is_noted_through_noise_unless_time_is_short(case, ratio):
    def truth(stack, asked, alone):
        return ratio if stack > 2 and asked == case else 1

    def is_noted(seed, hurried):
        # Only the change's own case is noisy, so nothing else asks for further rounds.
        noisy, quiet = lognormal(0.05, seed), lognormal(0.001, seed)
        lab = SimulatedLab(
            truth, lambda c, n: (noisy if c == case else quiet)(c, n), Criteria(("a",))
        )
        return [(s.case, s.after) for s in lab.search(6, hurried)[0].asides] == [(case, 3)]

    assert all(is_noted(seed, hurried=False) for seed in range(40))
    assert not all(is_noted(seed, hurried=True) for seed in range(40))


def test_small_changes_that_add_up_are_a_range():
    verdict, *_ = search(fp16(1, 1, 1.12, 1.25, 1.4, 1.4), noise=0.005)
    assert spans(verdict) == [("slower", 1, 4)]
    assert verdict.findings[0].gradual


@pytest.mark.parametrize(
    ("failure", "kind"),
    [("import", "fails"), ("numerics", "numerics"), ("cpu-fallback", "cpu-fallback")],
)
def test_a_release_that_starts_to_fail_is_found_and_bridged(failure, kind):
    verdict, *_ = search(fp16(1, 1, Failure(failure, "no"), 2, 2, 2))
    assert spans(verdict) == [(kind, 1, 2), ("slower", 1, 3)]


def test_one_failure_blames_nobody():
    faults = iter([Failure("crash", "once")])
    verdict, *_ = search(
        lambda stack, case, _: next(faults, 1) if (stack, case) == (3, FP16) else 1
    )
    assert verdict.answer == "none"


def test_a_stack_that_was_not_built_is_neither_blamed_nor_cleared():
    verdict, *_ = search(lambda stack, case, alone: Failure("build", "no") if stack == 2 else 1)
    assert (verdict.answer, verdict.findings, verdict.last_good) == ("inconclusive", (), None)


def test_too_much_noise_is_inconclusive():
    verdict, *_ = search(fp16(1, 1, 1, 1, 1, 1), noise=0.6)
    assert verdict.answer == "inconclusive"
    assert verdict.undecided


@pytest.mark.parametrize("upgrade", [1, 57, 169])
def test_a_long_range_is_sampled_and_then_searched(upgrade):
    verdict, walk, _ = search(lambda stack, case, alone: 2 if stack >= upgrade else 1, length=170)
    assert spans(verdict) == [("slower", upgrade - 1, upgrade)]
    assert len(walk.visited) <= 17


def test_on_a_gpu_a_finding_must_hold_with_the_workers_alone():
    def crowded(stack, case, alone):
        return 2 if stack == 5 and not alone else 1

    assert spans(search(crowded)[0]) == [("slower", 4, 5)]
    verdict, *_ = search(crowded, confirm_alone=True)
    assert (verdict.answer, [upgrade.after for upgrade in verdict.unconfirmed]) == ("none", [5])
    assert spans(search(fp16(1, 1, 1, 2, 2, 2), confirm_alone=True)[0]) == [("slower", 2, 3)]


def test_many_comparisons_and_looks_blame_nobody():
    flat = {"truth": lambda *_: 1, "workloads": tuple("abcdef"), "noise": 0.07}
    assert not any(search(**flat, seed=seed)[0].findings for seed in range(40))


@pytest.mark.parametrize("noisy", [1, 3])
def test_intervals_cover_the_truth_even_for_a_noisy_release(noisy):
    rng, covered = random.Random(1), 0
    for _ in range(1000):
        noise = [0.03 * (noisy if stack == 2 else 1) for stack in range(6)]
        evidence = Evidence(
            Round(tuple(Measurement(s, FP16, (rng.lognormvariate(0, noise[s]),)) for s in range(6)))
            for _ in range(3)
        )
        low, high = evidence.contrast(FP16, 1, 2, alone=False).estimate.interval
        covered += low < 1 < high
    assert 930 <= covered <= 995


@given(st.lists(st.floats(0.1, 10), min_size=3, max_size=10), st.floats(0.1, 10))
def test_the_machines_drift_cancels_within_a_round(drift, ratio):
    found = levels({0: drift, 1: [moment * ratio for moment in drift]}, alone=False)
    assert found[1] - found[0] == pytest.approx(math.log(ratio), abs=1e-9)


def test_an_interrupted_turn_does_not_move_a_round():
    found = levels({0: [1.0] * 10, 1: [1.0] * 9 + [50.0]}, alone=False)
    assert found[1] == pytest.approx(found[0])
