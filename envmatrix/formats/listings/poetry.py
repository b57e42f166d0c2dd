"""What is particular to poetry.lock: its version ranges, and when each of its packages applies.

pdm.lock has the same layout, with other names for the keys.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from envmatrix.formats.listings.contents import admits
from envmatrix.model import versions
from envmatrix.stacks import catalogue
from envmatrix.stacks.names import canonical

Table = dict[str, Any]

_OWN_KEYS = {"content-hash", "content_hash", "lock-version", "lock_version", "python-versions"}
_BOUND = re.compile(r"(\^|~=?|[<>]=?|[!=]=|=)?\s*(\d[\w.*+!]*)")


def is_lock(data: Table) -> bool:
    """Whether a TOML file with `[[package]]` tables is Poetry's or pdm's."""
    keys = {*data.get("metadata", ()), *data["package"][0]}
    return bool(keys & _OWN_KEYS)


def requires_python(lock: Table) -> str:
    """The Pythons that the project was locked for."""
    metadata = lock.get("metadata", {})
    targets = [target.get("requires_python", "") for target in metadata.get("targets", ())]
    return bounds(metadata.get("python-versions") or "||".join(targets))


def bounds(constraint: str) -> str:
    """A Poetry range, such as `^3.9 || ~2.7`, in PEP 440's terms with `|` between alternatives."""
    alternatives = [
        ",".join(_specifier(*bound) for bound in _BOUND.findall(alternative))
        for alternative in re.split(r"\|+", constraint)
    ]
    return "|".join(alternatives) if all(alternatives) else ""


def markers(lock: Table) -> list[str]:
    """For each of the lock's packages, the marker under which it is installed."""
    packages = lock["package"]
    counts = Counter(canonical(package["name"]) for package in packages)
    wanted = _requirements(packages)
    allowed = requires_python(lock)
    pythons = [python for python in catalogue.pythons() if admits(allowed, python)]
    found = []
    for package in packages:
        name, marker = canonical(package["name"]), _own_marker(package)
        # Before lock-version 2.1, only its dependents say which of several versions applies.
        if counts[name] > 1 and not marker:
            version = str(package["version"])
            marker = _any_of(when for needed, when in wanted[name] if admits(needed, version))
        found.append(_all_of([marker, _python_marker(package, pythons)]))
    return found


def _specifier(operator: str, version: str) -> str:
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
    return operator + version


def _own_marker(package: Table) -> str:
    written = package.get("markers") or package.get("marker", "")
    if isinstance(written, str):
        return written
    # A group that the table leaves out needs the package everywhere.
    groups = package.get("groups") or written
    return _any_of(written.get(group, "") for group in groups)


def _requirements(packages: Iterable[Table]) -> dict[str, list[tuple[str, str]]]:
    """Each range that some package asks of a name, with the marker under which it does."""
    found = defaultdict(list)
    for package in packages:
        dependencies = package.get("dependencies")
        if not isinstance(dependencies, dict):  # pdm's are a list, and its packages have markers
            continue
        for name, written in dependencies.items():
            for choice in written if isinstance(written, list) else [written]:
                table = {"version": choice} if isinstance(choice, str) else choice
                needed = bounds(table.get("version", ""))
                found[canonical(name)].append((needed, table.get("markers", "")))
    return found


def _python_marker(package: Table, pythons: Iterable[str]) -> str:
    """The package's own range of Pythons, if that rules out any that the project allows."""
    own = bounds(package.get("python-versions") or package.get("requires_python", ""))
    if all(admits(own, python) for python in pythons):
        return ""
    return _any_of(
        _all_of(f'python_full_version {sign} "{number}"' for sign, number in _BOUND.findall(part))
        for part in own.split("|")
    )


def _any_of(conditions: Iterable[str]) -> str:
    """An empty marker always holds, and so then does the result."""
    distinct = dict.fromkeys(conditions)
    return "" if "" in distinct else " or ".join(f"({condition})" for condition in distinct)


def _all_of(conditions: Iterable[str]) -> str:
    return " and ".join(f"({condition})" for condition in conditions if condition)
