"""The version ranges of listings: PEP 440 specifiers, with `|` between alternatives."""

from __future__ import annotations

import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from envmatrix.formats.listings.markers import all_of, any_of
from envmatrix.model import versions
from envmatrix.model.listing import Entry

_BOUND = re.compile(r"(\^|~=?|[<>]=?|[!=]=|=)?\s{0,9}(\d[\w.*+!]*)")


def admits(bounds: str, version: str) -> bool:
    """Whether a version is in a range. A range that cannot be read admits anything."""
    try:
        return any(SpecifierSet(part).contains(version) for part in bounds.split("|"))
    except InvalidSpecifier:
        return True


def from_poetry(constraint: str) -> str:
    """A Poetry range, such as `^3.9 || ~2.7`, in these terms."""
    alternatives = [
        ",".join(_specifier(*bound) for bound in _BOUND.findall(alternative))
        for alternative in re.split(r"\|+", constraint)
    ]
    return "|".join(alternatives) if all(alternatives) else ""


def python_marker(bounds: str) -> str:
    """The marker that holds for the Pythons in a range."""
    return any_of(
        all_of(f'python_full_version {sign} "{number}"' for sign, number in _BOUND.findall(part))
        for part in bounds.split("|")
    )


def _specifier(operator: str, version: str) -> str:
    """One of Poetry's bounds in PEP 440's terms: `^3.9` is `>=3.9,<4`."""
    numbers = versions.numbers(version)
    if operator in ("^", "~"):
        fixed = min(len(numbers), 2)
        if operator == "^":  # up to the first number that is not zero
            fixed = next((place for place, n in enumerate(numbers, start=1) if n), len(numbers))
        limit = (*numbers[: fixed - 1], numbers[fixed - 1] + 1)
        return f">={version.removesuffix('.*')},<{'.'.join(map(str, limit))}"
    if operator in ("", "="):
        is_series = versions.is_dotted(version) and len(numbers) < 3
        return f"=={version}.*" if is_series else f"=={version}"
    if operator in ("==", "!="):
        return operator + version
    return operator + version.removesuffix(".*")


def is_met(entry: Entry, version: str) -> bool:
    """Whether a version is what an entry asks for."""
    if entry.version == version or not (entry.version or entry.bounds):
        return True
    return admits(entry.bounds or f"=={entry.version}", version)
