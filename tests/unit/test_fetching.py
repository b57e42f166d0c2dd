"""Telling from a script's stack whether it is fetching a batch."""

import sys

import pytest

from envmatrix.probe.scripts import places
from envmatrix.probe.scripts.fetching import is_fetching


def here():
    return places.of_frame(sys._getframe(1))


def generator():
    yield here()


class Loader:
    def __next__(self):
        return decode()


def decode():
    return here()


def get_batch():
    return decode()


def train_batch():
    return next(generator())  # as a model goes through its weights


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (generator().__next__, True),
        (Loader().__next__, True),
        (get_batch, True),
        (train_batch, False),
        ((here() for _ in range(1)).__next__, False),
        (here, False),
    ],
)
def test_a_fetch_is_an_iterators_call_or_is_named_so(call, expected):
    assert is_fetching(call(), step=here()) is expected


def test_a_generator_that_holds_the_steps_is_no_fetch():
    def epoch():
        yield decode(), here()

    place, step = next(epoch())
    assert not is_fetching(place, step)
