"""The search for causes, on made-up times."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulation import SimulatedLab, find_causes, lognormal

from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.symptom import Symptom
from envmatrix.model.measurement import Failure

NAMES = [f"p{n:02}" for n in range(40)]
LOOSE = dict.fromkeys(NAMES, ())
BROKEN = Failure("import", "ImportError: no attribute 'float' in /a/b.py line 7")


def causes(cost, needs=LOOSE, **settings):
    found, hybrids = find_causes(cost, needs, lognormal(0.02, 0), **settings)
    for swaps in hybrids:
        assert all(set(needs[name]) <= swaps for name in swaps), "a hybrid that cannot work"
    return {"+".join(sorted(culprit.unit)): culprit for culprit in found}, len(hybrids)


@pytest.mark.parametrize("guilty", ["p00", "p17", "p39"])
def test_one_cause_among_forty_takes_few_hybrids(guilty):
    found, hybrids = causes(lambda swaps: 1.5 if guilty in swaps else 1)
    assert {name: culprit.share for name, culprit in found.items()} == {guilty: 1.0}
    assert hybrids <= 8


def test_two_causes_are_both_named_with_their_shares():
    found, _ = causes(lambda swaps: (2 if "p05" in swaps else 1) * (1.3 if "p30" in swaps else 1))
    assert list(found) == ["p05", "p30"]
    assert found["p05"].share == pytest.approx(math.log(2) / math.log(2.6), abs=0.07)
    assert found["p05"].partners == ()


@pytest.mark.parametrize("group", [{"p05", "p30"}, {"p01", "p02", "p38"}])
def test_causes_that_only_hurt_together_are_reported_as_that(group):
    found, _ = causes(lambda swaps: 2 if group <= swaps else 1)
    assert set(found) == group
    for name, culprit in found.items():
        assert {min(partner) for partner in culprit.partners} == group - {name}


def test_two_causes_of_which_either_is_enough_are_both_named():
    assert set(causes(lambda swaps: BROKEN if swaps & {"p05", "p30"} else 1)[0]) == {"p05", "p30"}


def test_what_cannot_be_parted_is_reported_together_and_what_it_needs_is_not():
    needs = LOOSE | {"p10": ["p11", "p35"], "p11": ["p10"]}
    found, hybrids = causes(lambda swaps: 2 if "p11" in swaps else 1, needs, suspect="p10")
    assert list(found) == ["p10+p11"]
    assert hybrids <= 4
    assert list(causes(lambda swaps: 2 if "p35" in swaps else 1, needs, suspect="p10")[0]) == [
        "p35"
    ]


@pytest.mark.parametrize("bad", [2, BROKEN])
def test_a_hybrid_that_breaks_for_another_reason_is_never_blamed(bad):
    def cost(swaps):
        if len(swaps & {"p03", "p33"}) == 1:  # they need each other, and do not say so
            return Failure("import", "ImportError: undefined symbol")
        return bad if "p20" in swaps else 1

    assert list(causes(cost)[0]) == ["p20"]


def test_a_failure_is_the_same_one_whatever_its_paths_and_numbers():
    assert (
        BROKEN.signature == Failure("import", BROKEN.reason.replace("/a/", "/c/") + "0").signature
    )
    assert BROKEN.signature != Failure("import", "ImportError: no attribute 'int'").signature


def test_a_change_that_no_component_carries_blames_none():
    assert causes(lambda swaps: 1.5 ** (len(swaps) / 40))[0] == {}


@given(
    st.dictionaries(st.sampled_from(NAMES[:10]), st.sets(st.sampled_from(NAMES[:10]), max_size=2)),
    st.sampled_from(NAMES[:10]),
)
def test_the_cause_is_found_whatever_the_requirements(some, guilty):
    needs = dict.fromkeys(NAMES[:10], ()) | some
    (culprit,) = causes(lambda swaps: BROKEN if guilty in swaps else 1, needs)[0].values()
    assert guilty in culprit.unit


def test_a_swap_that_changes_nothing_is_not_measured():
    lab = SimulatedLab(lambda stack, case, alone: 1 + stack, lognormal(0.02, 0), Criteria(("a",)))
    symptom = Symptom(lab, lab.question, lab.search(2)[0].findings[0].upgrade)
    rounds = lab.evidence.rounds
    assert (symptom.shares([0, 0]), symptom.shares([0, 0, 1])) == ([0], [0, pytest.approx(1)])
    assert lab.evidence.rounds == rounds
