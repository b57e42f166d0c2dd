"""The packages that a reproducer needs. The rest of a stack is the user's own business."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Iterable, Iterator
from contextlib import suppress

from packaging.requirements import InvalidRequirement, Requirement

from envmatrix.model import versions
from envmatrix.model.lock import Device, Lock
from envmatrix.stacks import catalogue
from envmatrix.stacks.names import canonical

# The framework loads these if they are there, though it does not ask for them.
_OPTIONAL = ("numpy", "keras", "tf-keras")


def needed(lock: Lock, device: Device, folders: list[str], also: Iterable[str]) -> dict[str, str]:
    """The framework, its CUDA, those named `also`, and all that these need, with their versions.

    `folders` have the records of the installed packages.
    """
    assert lock.framework
    framework = catalogue.framework(lock.framework)
    locked = everything(lock, device)
    cuda = [file.name for file in lock.cuda_files(device) if not file.is_conda]
    roots = (*framework.aliases, *framework.needs, *_OPTIONAL, *cuda, *also)
    requirements: dict[str, list[str]] = {}
    for installed in importlib.metadata.distributions(path=folders):
        requirements.setdefault(canonical(installed.name or ""), installed.requires or [])
    waiting = [(canonical(name), "") for name in roots]
    seen = set()
    while waiting:
        name, extra = waiting.pop()
        if name in locked and (name, extra) not in seen:
            seen.add((name, extra))
            waiting += _required(requirements.get(name, []), extra, lock.python)
    return {name: locked[name] for name in sorted({name for name, _ in seen})}


def everything(lock: Lock, device: Device) -> dict[str, str]:
    """All of a lock's Python packages."""
    of_conda = {file.name for file in lock.packages if file.is_conda}
    found = {name: version for name, version in lock.versions.items() if name not in of_conda}
    found |= {file.name: file.version for file in lock.pip_files(device)}
    return {canonical(name): found[name] for name in sorted(found) if found[name]}


def _required(lines: list[str], extra: str, python: str) -> Iterator[tuple[str, str]]:
    """Each package that is asked for, with each extra that is asked of it."""
    markers = {
        "extra": extra,
        "python_version": versions.series(python),
        "python_full_version": python,
    }
    for line in lines:
        with suppress(InvalidRequirement):
            requirement = Requirement(line)
            if not requirement.marker or requirement.marker.evaluate(markers):
                yield from ((canonical(requirement.name), own) for own in ("", *requirement.extras))
