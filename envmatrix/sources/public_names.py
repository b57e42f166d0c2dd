"""The project names that are known to be public, and so cannot be a lab's own."""

from __future__ import annotations

import re
from functools import cache

from envmatrix.model.stack import PREFIXES
from envmatrix.stacks import catalogue


def is_public(project: str) -> bool:
    """Whether the catalogue knows a name as a framework, one of its needs, or a part of CUDA."""
    return _without_cuda_version(project) in _public_names()


def _without_cuda_version(project: str) -> str:
    if not project.startswith(("nvidia-", "jax-cuda")):
        return project
    return re.sub(r"-cu\d+$|(?<=-cuda)\d+(?=-)", "", project)


@cache
def _public_names() -> set[str]:
    names = {name for toolkit in catalogue.toolkits() for name, _ in toolkit.wheels}
    for framework in map(catalogue.framework, PREFIXES):
        names.update(framework.aliases, framework.binaries, framework.plugins)
        names.update(framework.same_series, framework.tied, framework.needs)
        if framework.nightly:
            names.add(framework.nightly)
        newest = {release.version.rpartition(".")[0]: release for release in framework.releases}
        for release in newest.values():
            names.update(dict(release.companions), dict(release.cuda_wheels))
            names.update([release.distribution], catalogue.ceilings(release))
    return set(map(_without_cuda_version, names))
