"""Finding the part of a step that carries a change, and shrinking it, on simulated stacks."""

from dataclasses import replace

import pytest
from support.reductions import Simulated, chain_of, subject

from envmatrix.analysis.reducing import fragments, shrinking, suspects
from envmatrix.model.measurement import Failure
from envmatrix.model.recording import Argument, RecordedUpdate
from envmatrix.model.results import Estimate

BLOCKS = ("Dense", "Norm", "ReLU") * 8
INEXACT = Failure("error", "ValueError: data type bfloat16 of acme_up_3 is not inexact")


def slower(recording, loss, seconds):
    return list(suspects.of_slowdown(recording, seconds, 0.2, Simulated(loss)))


def losing(**seconds):
    """Each call of these types loses so much."""
    return lambda fragment: sum(seconds.get(call.name, 0) for call in fragment.calls)


def alone(name, **fields):
    (fragment,) = fragments.chains(chain_of(name, **fields), "graph", 1)
    return fragment


def test_calls_that_do_the_same_work_are_one_fragment():
    counted = fragments.chains(chain_of(*BLOCKS, steps=2), "graph", 1)
    assert {one.culprit: n for one, n in counted.items()} == {"Dense": 4, "Norm": 4, "ReLU": 4}


def test_chains_of_the_same_types_share_no_call():
    counted = fragments.chains(chain_of(*["ReLU"] * 7), "graph", 2)
    assert list(counted.values()) == [3]


def test_many_small_losses_outweigh_one_large_ratio():
    first = slower(chain_of(*BLOCKS, "Resize"), losing(Norm=0.001, Resize=0.002), 0.01)[0]
    assert first.fragment.culprit == "Norm"
    assert first.occurrences == 8
    assert first.share == pytest.approx(0.8)


@pytest.mark.parametrize(("kind", "ratio"), [("slower", 3), ("faster", 1 / 3)])
def test_a_change_is_weighed_at_the_machines_speed_of_today(kind, ratio):
    change = subject(".", kind=kind, ratio=Estimate(ratio, None, 2), seconds=0.5).change
    assert change.lost_seconds(0.1) == pytest.approx(0.2)
    assert change.lost_seconds(None) == 0.5


def test_a_part_that_carries_little_of_the_change_is_not_blamed():
    assert slower(chain_of(*BLOCKS, "Resize"), losing(Resize=0.002), 0.1) == []


def test_a_change_that_is_spread_gives_its_largest_part_with_its_share():
    names = ("Norm", "Pool", "ReLU", "Pad", "Crop", "Resize")
    (only,) = slower(chain_of(*names), losing(Norm=0.003, Resize=0.001), 0.01)
    assert only.fragment.culprit == "Norm"
    assert only.share == pytest.approx(0.3)


def test_the_cost_of_calling_a_function_is_not_blamed_on_every_layer():
    assert slower(chain_of(*BLOCKS, shape=(2, 2)), lambda fragment: 0.001, 0.01) == []


def test_a_call_that_only_gives_another_its_layout_is_kept_but_not_blamed():
    def strided(fragment):
        return 0.004 * ("Norm + Permute" in fragment.culprit)

    fragment = slower(chain_of("Dense", "Norm", "Permute"), strided, 0.004)[0].fragment
    assert len(fragment.calls) == 2
    assert fragment.blamed == "Norm"


def test_a_loss_that_takes_two_layers_together_gives_the_pair():
    def unfused(fragment):
        return 0.001 * ("Norm + ReLU" in fragment.culprit)

    assert slower(chain_of(*BLOCKS), unfused, 0.008)[0].fragment.culprit == "Norm + ReLU"


def test_a_part_with_no_rival_ends_the_search_though_the_step_was_timed_in_a_slow_spell():
    replayer = Simulated(losing(Norm=0.001))
    first = next(suspects.of_slowdown(chain_of(*BLOCKS), 0.02, 0.2, replayer))
    assert first.fragment.culprit == "Norm"
    assert max(len(fragment.calls) for fragment in replayer.tried) == 1


def test_a_call_that_adds_little_to_a_chain_is_not_blamed_with_it():
    first = slower(chain_of(*BLOCKS), losing(Norm=0.0045, ReLU=0.002), 0.08)[0]
    assert first.fragment.culprit == "Norm"
    assert first.share == pytest.approx(0.45)


@pytest.mark.parametrize(("gradients", "culprit"), [("sparse", "Dense"), ("dense", "SGD")])
def test_an_update_is_blamed_with_its_layer_only_if_the_gradient_is_sparse(gradients, culprit):
    recording = chain_of(*BLOCKS)
    weights = {gradients: recording.calls[0].weights}
    update = RecordedUpdate(function="keras.optimizers.SGD", **weights)
    found = slower(replace(recording, updates=(update,)), lambda one: 0.01 * bool(one.update), 0.01)
    assert found[0].fragment.culprit == culprit
    assert found[0].fragment.update.name == "SGD"


def test_a_changed_default_of_compile_is_left_to_each_release():
    def compiled(fragment):
        return 0.001 * (fragment.mode == "keras-default" and fragment.culprit == "Norm")

    first = slower(chain_of(*BLOCKS, mode="graph", is_compiled_model=True), compiled, 0.008)[0]
    assert first.fragment.mode == "keras-default"


def test_the_loop_of_fit_is_a_candidate():
    found = slower(chain_of(*BLOCKS, fit_batches=1), lambda one: 0.01 * (one.mode == "fit"), 0.01)
    assert found[0].fragment.culprit == "fit"


def test_nothing_is_replayed_once_the_budget_is_spent():
    replayer = Simulated(losing(Norm=1))
    replayer.spent = 1
    assert list(suspects.of_slowdown(chain_of(*BLOCKS), 1, 0.2, replayer)) == []
    assert list(suspects.of_failure(chain_of(*BLOCKS), INEXACT, replayer)) == []
    assert replayer.tried == []


def test_a_part_that_fails_in_another_way_is_not_blamed():
    errors = {
        "Dense": Failure("error", "ValueError: Unrecognized keyword arguments"),
        "Resize": Failure("error", "ValueError: data type bfloat16 of resize is not inexact"),
    }
    replayer = Simulated(error=lambda fragment: errors.get(fragment.culprit))
    found = suspects.of_failure(chain_of(*BLOCKS, "Resize"), INEXACT, replayer)
    assert [suspect.fragment.culprit for suspect in found] == ["Resize"]


@pytest.mark.parametrize(
    ("found", "sought", "is_same"),
    [
        (Failure("error", "OpError: no kernel"), Failure("error", "tf.OpError: no kernel"), True),
        (Failure("error", "KeyError: no kernel"), Failure("error", "OpError: no kernel"), False),
        (Failure("crash", "the worker got signal 11"), Failure("crash", "it was killed"), True),
        (Failure("crash", "the worker got signal 11"), INEXACT, False),
    ],
)
def test_failures_are_the_same_by_their_kind_exception_and_message(found, sought, is_same):
    assert suspects.is_same_failure(found, sought) is is_same


def test_a_failing_fragment_loses_all_that_the_failure_does_not_need():
    def needs_width(fragment):
        return INEXACT if fragment.tensors[0].shape[-1] >= 16 else None

    small = shrinking.while_failing(alone("Dense"), INEXACT, Simulated(error=needs_width))
    assert small.tensors[0].shape == (2, 16)
    assert small.calls[0].settings == (Argument("units", "16"),)
    assert small.mode == "eager"
    assert not small.has_gradient


def test_a_slow_fragment_keeps_the_size_and_the_gradient_that_make_it_slow():
    def loss(fragment):
        given = fragment.tensors[0]
        return 5e-6 * given.size * (given.shape[-1] >= 256 and fragment.has_gradient)

    small = shrinking.while_slower(alone("Dense", shape=(64, 1024)), 0.2, Simulated(loss))
    assert small.tensors[0].shape == (2, 256)
    assert small.has_gradient


def test_a_slow_fragment_stays_long_enough_to_time():
    replayer = Simulated(lambda fragment: 2e-6 * fragment.tensors[0].size)
    small = shrinking.while_slower(alone("ReLU", shape=(64, 64)), 0.2, replayer)
    assert 0.001 <= replayer.times(small).bad < 0.002


def test_a_kernels_size_is_not_shrunk_with_an_equal_width():
    fragment = alone("Dense", shape=(2, 8))
    call = replace(fragment.calls[0], settings=(Argument("kernel_size", "(8, 8)"),))
    replayer = Simulated(error=lambda fragment: INEXACT)
    small = shrinking.while_failing(replace(fragment, calls=(call,)), INEXACT, replayer)
    assert small.tensors[0].shape == (2, 4)
    assert small.calls[0].settings == call.settings
