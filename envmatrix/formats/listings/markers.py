"""PEP 508's markers: the conditions under which an entry applies."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from envmatrix.model import versions
from envmatrix.stacks import catalogue

_PLATFORM = {
    "sys_platform": "linux",
    "platform_system": "Linux",
    "os_name": "posix",
    "platform_machine": "x86_64",
}


@lru_cache(maxsize=4096)
def holds(marker: str, python: str) -> bool:
    """Whether a marker holds on Linux with a Python. One that cannot be read holds."""
    from packaging.markers import Marker

    environment = _PLATFORM | {
        "python_version": versions.series(python),
        "python_full_version": versions.newest(python, catalogue.pythons()) or python,
    }
    try:
        return Marker(marker).evaluate(environment)
    except (ValueError, KeyError, RecursionError):
        return True


def any_of(conditions: Iterable[str]) -> str:
    """Markers joined by `or`. An empty one always holds, which makes the result empty too."""
    distinct = dict.fromkeys(conditions)
    return "" if "" in distinct else " or ".join(f"({condition})" for condition in distinct)


def all_of(conditions: Iterable[str]) -> str:
    return " and ".join(f"({condition})" for condition in conditions if condition)
