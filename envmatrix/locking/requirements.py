"""What the user asks to have in a stack, reconciled with its framework."""

from __future__ import annotations

import importlib.metadata
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement

from envmatrix.model import versions
from envmatrix.model.lock import Source
from envmatrix.model.stack import Stack
from envmatrix.sources.package_sources import PackageSources
from envmatrix.stacks import catalogue
from envmatrix.stacks.names import canonical

_CUDA_WHEELS = ("nvidia-cu", "nvidia-nccl", "nvidia-nv", "jax-cuda")


@dataclass
class Wishes:
    requirements: list[Requirement] = field(default_factory=list)
    constraints: list[Requirement] = field(default_factory=list)
    editables: list[Source] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def pin(name: str, version: str) -> str:
    """`keras=3.4` means the newest 3.4."""
    return f"{name}=={version}.*" if versions.is_dotted(version) else f"{name}=={version}"


def name_of(requirement: Requirement) -> str:
    return canonical(requirement.name)


def gather(
    package_sources: PackageSources, stack: Stack, python: Path | str, decided: dict[str, str]
) -> Wishes:
    """The user's requirements, less their pins on what the stack has `decided`."""
    wishes = Wishes()
    asked = [Requirement(text) for text in stack.dependencies.requirements]
    for folder in stack.dependencies.editables:
        source, needs = _inspect_project(package_sources, folder, python)
        wishes.editables.append(source)
        asked += needs
    projects = {source.name for source in wishes.editables}
    limits = [Requirement(text) for text in stack.dependencies.constraints]
    aliases = catalogue.framework(stack.framework).aliases if stack.framework else ()
    for found, kept in ((asked, wishes.requirements), (limits, wishes.constraints)):
        for requirement in found:
            name = name_of(requirement)
            if name in aliases or (stack.framework and name.startswith(_CUDA_WHEELS)):
                wishes.notices.append(f"{requirement} gives way to the stack's own")
            elif name in decided:
                if requirement.specifier or requirement.url:
                    wishes.notices.append(f"{requirement} gives way to {name} {decided[name]}")
                kept.append(loosened(requirement))
            elif name not in projects:
                kept.append(requirement)
    return wishes


def loosened(requirement: Requirement) -> Requirement:
    """The same package, in any version."""
    bare = Requirement(requirement.name)
    bare.extras, bare.marker = requirement.extras, requirement.marker
    return bare


def _inspect_project(
    package_sources: PackageSources, folder: str, python: Path | str
) -> tuple[Source, list[Requirement]]:
    with package_sources.uv.scratch() as target:
        package_sources.uv.run(
            f"read the project in {folder}",
            *("pip", "install", "--no-deps", "--python", python, "--target", target),
            *("-e", Path(folder).as_uri()),
        )
        project = next(iter(importlib.metadata.distributions(path=[str(target)])))
        needs = [Requirement(text) for text in project.requires or ()]
        source = Source(canonical(project.name), project.version, Path(folder).as_uri(), True)
    return source, [need for need in needs if "extra ==" not in str(need.marker)]
