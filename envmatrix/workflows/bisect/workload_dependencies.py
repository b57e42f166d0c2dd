"""Giving the releases between two ends the packages that the user's workload imports.

An old freeze has pandas and a bare release has not, which must not count against that release.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from envmatrix.backends import installed
from envmatrix.backends.builder import Builder
from envmatrix.measure import user_code
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.testbed import Testbed
from envmatrix.model.address import Address
from envmatrix.model.lock import Lock
from envmatrix.model.stack import Dependencies, Stack
from envmatrix.stacks import catalogue
from envmatrix.workflows.bisect.release_range import ReleaseRange


def added_to(releases: ReleaseRange, benchmark: BenchmarkOptions, testbed: Testbed) -> ReleaseRange:
    """The packages are taken from the first end that is a file or an existing environment."""
    first, *between, last = releases.stacks
    between += [stack for patches in releases.patches.values() for stack in patches]
    end = first if first.origin else last
    modules = user_code.imported_names(benchmark.workloads, testbed.folder)
    if not (end.origin and modules) or all(stack.origin for stack in between):
        return releases
    lock = testbed.resolver.lock(end)
    requirements = _requirements(testbed.builder, lock, modules)
    projects = [s for s in lock.sources if s.editable and s.name.replace("-", "_") in modules]
    if not (requirements or projects):
        return releases
    added = ", ".join([*requirements, *(project.name for project in projects)])
    testbed.progress.notice(f"The releases in between get {added}, which the workload imports")
    folders = tuple(str(Address.parse(project.location).path) for project in projects)
    extra = Dependencies(requirements=requirements, editables=folders)

    def with_extra(stack: Stack) -> Stack:
        return stack if stack.origin else replace(stack, dependencies=stack.dependencies + extra)

    return replace(
        releases,
        stacks=tuple(map(with_extra, releases.stacks)),
        patches={ends: list(map(with_extra, own)) for ends, own in releases.patches.items()},
    )


def _requirements(builder: Builder, lock: Lock, modules: set[str]) -> tuple[str, ...]:
    """The packages of a lock that provide these modules, less the framework's own and projects."""
    builder.announce([lock])
    with builder.claim(lock):
        names = installed.providers(map(Path, builder.packages(lock)), modules)
    if lock.framework:
        framework = catalogue.framework(lock.framework)
        names -= {*framework.aliases, *framework.tied, *catalogue.ceilings(framework.releases[-1])}
    names -= {source.name for source in lock.sources if source.editable}
    by_address = {source.name: source.requirement for source in lock.sources}
    return tuple(by_address.get(name, name) for name in sorted(names))
