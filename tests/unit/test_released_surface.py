"""The commands, JSON keys, routes and Python API of the first release are all still there."""

import json

import pytest
from support import surface
from support.paths import FORMATS

RELEASED = json.loads((FORMATS / "surface-1.json").read_text())


@pytest.mark.parametrize("part", RELEASED)
def test_nothing_that_was_released_has_gone_or_changed(part):
    today = set(surface.PARTS[part]())
    gone = [line for line in RELEASED[part] if line not in today]
    assert not gone, "no longer true:\n" + "\n".join(gone)
