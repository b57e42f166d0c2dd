"""Dotted version numbers, kept as typed.

`packaging` is wrong for these: it rewrites driver 535.104.05, and `==8.9` does not match 8.9.7.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

_DOTTED = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9}){0,4}")
_REMEMBERED = 4096  # a large matrix reads the same few versions a million times


def is_dotted(text: str) -> bool:
    return _DOTTED.fullmatch(text) is not None


def is_outsized(text: str) -> bool:
    """Whether a text has a number too long for any version, which `int` might refuse to read."""
    return re.search(r"(?<!\d)\d{200}", text) is not None


@lru_cache(maxsize=_REMEMBERED)
def numbers(version: str) -> tuple[int, ...]:
    """The leading numbers: (2, 15, 0) for 2.15.0.post1."""
    found = _DOTTED.match(version)
    return tuple(int(part) for part in found[0].split(".")) if found else ()


@lru_cache(maxsize=_REMEMBERED)
def series(version: str) -> str:
    """Major and minor: 2.10 for 2.10.1."""
    return ".".join(map(str, numbers(version)[:2]))


def matches(wanted: str, version: str) -> bool:
    """Whether `version` is `wanted` or a finer one: 8.9 matches 8.9.7, and 2.1 not 2.10."""
    prefix = numbers(wanted)
    return numbers(version)[: len(prefix)] == prefix


def at_least(version: str, floor: str) -> bool:
    """Compare as far as both go, so that driver 450 is not held against 450.80.02."""
    have = numbers(version)
    need = numbers(floor)
    return have[: len(need)] >= need[: len(have)]


def newest(wanted: str, versions: Iterable[str]) -> str | None:
    """The newest of the versions that match `wanted`."""
    return _newest(wanted, tuple(versions))


@lru_cache(maxsize=_REMEMBERED)
def _newest(wanted: str, versions: tuple[str, ...]) -> str | None:
    return max((v for v in versions if matches(wanted, v)), key=numbers, default=None)


def exact(version: str) -> str:
    """A release as an override names it: 1.2 would mean the newest 1.2.x, so it is 1.2.0."""
    if not is_dotted(version):
        return version
    missing = 3 - len(numbers(version))
    return version + ".0" * missing
