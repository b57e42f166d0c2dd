"""A unit test fails if it reaches for the network, even where the code hides the error."""

from contextlib import closing

import pytest
from support.tripwire import Tripwire


@pytest.fixture(scope="session")
def tripwire():
    with closing(Tripwire()) as started:
        yield started


@pytest.fixture(autouse=True)
def no_network(tripwire, monkeypatch):
    tripwire.arm(monkeypatch)
    yield
    assert tripwire.attempts == [], "a test that connects to anything belongs in integration/"
