"""Numbering, resolving and building the stacks of a run."""

import pytest
from support.sessions import GPU, Surroundings

from envmatrix.errors import Impossible
from envmatrix.stacks.names import parse_stack


@pytest.fixture
def surroundings(tmp_path):
    return Surroundings(tmp_path)


def test_a_stack_is_resolved_once(surroundings):
    pool = surroundings.pool("tf2.9", "tf2.10")
    pool.resolve([0, 0])
    pool.resolve([0, 1])
    assert surroundings.resolver.asked == ["tf2.9", "tf2.10"]


def test_a_stack_that_cannot_be_resolved_is_a_failure(surroundings):
    pool = surroundings.pool("tf2.9,unresolvable=1", "tf2.10")
    pool.resolve([0, 1])
    assert pool.failures[0].kind == "build"
    assert list(pool.locks) == [1]


def test_an_essential_stack_fails_before_the_others_are_resolved(surroundings):
    pool = surroundings.pool("tf2.9", "tf2.10,unresolvable=1")
    with pytest.raises(Impossible):
        pool.resolve([0, 1], essential=[1])
    assert surroundings.resolver.asked == ["tf2.10,unresolvable=1"]


@pytest.mark.parametrize(("gpu", "found"), [(GPU, "has 535.104"), (None, "uses no GPU")])
def test_a_stack_needs_a_host_with_its_driver(tmp_path, gpu, found):
    pool = Surroundings(tmp_path, gpu=gpu).pool("tf2.9,driver=580")
    pool.resolve([0])
    assert pool.failures[0].reason == f"it needs driver 580, and this host {found}"


def test_a_further_stack_with_a_known_lock_keeps_that_number(surroundings):
    pool = surroundings.pool("tf2.9", "tf2.10")
    pool.resolve([0, 1])
    names = ["tf2.10", "tf2.11", "tf2.12,unresolvable=1", "tf2.11", "tf2.13"]
    assert [pool.add(parse_stack(name)) for name in names] == [1, 2, 3, 2, 4]


def test_further_stacks_get_their_numbers_back_after_an_interruption(surroundings):
    earlier, later = surroundings.pool("tf2.9"), surroundings.pool("tf2.9")
    numbers = [earlier.add(parse_stack(name)) for name in ("tf2.11", "tf2.12")]
    later.restore_numbers({number: earlier.identity(earlier.locks[number]) for number in numbers})
    names = ("tf2.13", "tf2.12", "tf2.11")
    assert [later.add(parse_stack(name)) for name in names] == [3, 2, 1]


def test_one_failed_build_leaves_the_others(surroundings):
    pool = surroundings.pool("tf2.9,unbuildable=1", "tf2.10")
    pool.resolve([0, 1])
    assert list(pool.build([0, 1])) == [1]
    assert "does not build" in pool.failures[0].reason


def test_claims_are_given_up_only_when_a_build_needs_room(surroundings):
    pool = surroundings.pool("tf2.9", "tf2.10", "tf2.11")
    pool.resolve([0, 1, 2])
    pool.build([0, 1])
    pool.build([1])
    assert surroundings.backend.claimed == {"tf2.9", "tf2.10"}
    pool.build([1, 2])
    assert surroundings.backend.claimed == {"tf2.10", "tf2.11"}
