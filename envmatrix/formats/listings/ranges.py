"""The version ranges of listings: PEP 440 specifiers, with `|` between alternatives."""

from __future__ import annotations

from packaging.specifiers import InvalidSpecifier, SpecifierSet


def admits(bounds: str, version: str) -> bool:
    """Whether a version is in a range. A range that cannot be read admits anything."""
    try:
        return any(SpecifierSet(part).contains(version) for part in bounds.split("|"))
    except InvalidSpecifier:
        return True
