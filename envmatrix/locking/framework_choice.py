"""Which framework is measured, in a stack that has several."""

from __future__ import annotations

from dataclasses import replace

from envmatrix.errors import BadInput
from envmatrix.model.lock import Lock
from envmatrix.model.stack import PREFIXES, Pairs
from envmatrix.stacks import catalogue

VARIABLE = "ENVMATRIX_FRAMEWORK"
NONE = "none"


def installed(lock: Lock) -> dict[str, str]:
    """The version of each framework in a stack. The one that is measured by default is first."""
    found = {lock.framework: lock.version} if lock.framework and lock.version else {}
    packages = lock.versions
    for framework in PREFIXES:
        for alias in catalogue.framework(framework).aliases:
            if alias in packages:
                found.setdefault(framework, packages[alias])
    return found


def chosen(lock: Lock, variables: Pairs) -> Lock:
    """The lock with the framework that its stack's variables name, if they name one."""
    wanted = dict(variables).get(VARIABLE)
    if wanted is None:
        return lock
    if wanted == NONE:
        return replace(lock, framework=None, version=None)
    frameworks = installed(lock)
    if wanted not in frameworks:
        raise BadInput(
            f"{VARIABLE}={wanted} names no framework of {lock.name}",
            f"use one of: {', '.join([*frameworks, NONE])}",
        )
    return replace(lock, framework=wanted, version=frameworks[wanted])
