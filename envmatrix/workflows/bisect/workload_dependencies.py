"""Giving the releases between two ends the packages that the user's workload imports."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from envmatrix.backends import installed
from envmatrix.measure import workloads
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.model.address import Address
from envmatrix.model.stack import Dependencies, Stack
from envmatrix.stacks import catalogue
from envmatrix.workflows.bisect.release_range import ReleaseRange
from envmatrix.workflows.workspace import Workspace


def carried_along(
    workspace: Workspace, route: ReleaseRange, method: BenchmarkOptions
) -> ReleaseRange:
    """An old freeze has pandas and a bare release has not, which must not count against it."""
    end = next((stack for stack in (route.stacks[0], route.stacks[-1]) if stack.origin), None)
    inside = [*route.stacks[1:-1], *(stack for row in route.patches.values() for stack in row)]
    modules = workloads.imports(method.workloads)
    if not (end and modules and any(not stack.origin for stack in inside)):
        return route
    lock, device, backend = workspace.resolver.lock(end), workspace.device, workspace.backend
    workspace.announce([lock])
    with backend.claim(lock, device):
        names = installed.providers(map(Path, backend.packages(lock, device)), modules)
    if lock.framework:
        known = catalogue.framework(lock.framework)
        names -= {*known.aliases, *known.tied, *catalogue.ceilings(known.releases[-1])}
    sources = {source.name: source for source in lock.sources}
    editables = [s for s in sources.values() if s.editable and s.name.replace("-", "_") in modules]
    extra = Dependencies(
        tuple(
            sources[n].requirement if n in sources else n
            for n in sorted(names)
            if not (n in sources and sources[n].editable)
        ),
        editables=tuple(str(Address.parse(source.location).path) for source in editables),
    )
    if not extra:
        return route
    added = ", ".join([*extra.requirements, *(source.name for source in editables)])
    workspace.progress.notice(f"The releases in between get {added}, which the workload imports")

    def joined(stack: Stack) -> Stack:
        return stack if stack.origin else replace(stack, dependencies=stack.dependencies + extra)

    patches = {pair: [*map(joined, row)] for pair, row in route.patches.items()}
    return replace(route, stacks=tuple(map(joined, route.stacks)), patches=patches)
