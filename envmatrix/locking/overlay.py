"""Resolving the packages to lay over an environment or an image that envmatrix did not build."""

from __future__ import annotations

import sys
from dataclasses import replace

from packaging.requirements import Requirement

from envmatrix.locking import requirements
from envmatrix.locking.compile import CompileRequest, pip_compile
from envmatrix.locking.resolution import Resolution
from envmatrix.model import versions
from envmatrix.model.lock import ExistingLock, ImageLock
from envmatrix.model.stack import Stack
from envmatrix.sources.package_sources import PackageSources
from envmatrix.stacks import catalogue


def resolve(
    package_sources: PackageSources, stack: Stack, base: ExistingLock | ImageLock
) -> Resolution[ExistingLock | ImageLock]:
    """Add what the stack asks for and the base lacks, holding what it has."""
    installed = dict(base.installed)
    overrides = dict(stack.overrides)
    stack = replace(stack, framework=base.framework)
    # An image's own Python cannot run on the host.
    interpreter = sys.executable if isinstance(base, ImageLock) else base.existing.python
    wanted = requirements.gather(package_sources, stack, interpreter, overrides)
    asked = [Requirement(requirements.pin(name, version)) for name, version in overrides.items()]
    asked += wanted.requirements
    request = CompileRequest(
        what=stack.name,
        python=base.python,
        interpreter=interpreter,
        requirements=[str(need) for need in asked if not _is_met(need, installed)],
        constraints=[*map(str, wanted.constraints)],
        excludes=catalogue.framework(base.framework).aliases if base.framework else (),
        preferences=[f"{n}=={v}" for n, v in installed.items() if versions.is_dotted(v)],
    )
    result = pip_compile(package_sources, request)
    added = tuple(file for file in result.files if installed.get(file.name) != file.version)
    notices = [
        f"{file.name} {file.version} is laid over its {installed[file.name]}"
        for file in added
        if file.name in installed and file.name not in overrides
    ]
    lock = replace(base, packages=added, sources=(*result.sources, *wanted.editables))
    return Resolution(lock, (*wanted.notices, *notices))


def _is_met(requirement: Requirement, installed: dict[str, str]) -> bool:
    version = installed.get(requirements.name_of(requirement))
    if version is None or requirement.extras or requirement.url:
        return False
    return requirement.specifier.contains(version, prereleases=True)
