"""What differs between two locks, and which of it can only be swapped together."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from envmatrix.errors import BadInput
from envmatrix.locking.conda.between import CondaEnd
from envmatrix.locking.conda.contents import decides_cuda
from envmatrix.model import versions
from envmatrix.model.lock import Device, Lock, ManagedLock
from envmatrix.model.secrets import shown_value
from envmatrix.model.stack import Stack, variable_key
from envmatrix.stacks import catalogue, rules
from envmatrix.stacks.names import canonical

PYTHON = "python"
CUDA = "cuda"
CUDNN = "cudnn"

_Requirements = dict[str, list[tuple[str, SpecifierSet]]]
"""For each package, what it requires of others and of Python."""


@dataclass(frozen=True)
class _End:
    """One of the two locks, with its components' versions and its packages' requirements."""

    lock: Lock
    components: dict[str, str]
    requirements: _Requirements
    conda: CondaEnd


class Differences:
    """The components in which two locks differ: packages, Python, CUDA, cuDNN and variables.

    To swap a component is to take it from the later lock in place of the earlier.
    """

    def __init__(
        self,
        ends: tuple[Lock, Lock],
        folders: Sequence[Sequence[str]],
        device: Device,
        conda: Sequence[CondaEnd] = (CondaEnd({}), CondaEnd({})),
    ) -> None:
        """`folders` are where each end's packages are installed."""
        self.ends = ends
        # CUDA does nothing on a CPU, and in an existing environment it is packages or the host's.
        has_cuda = device == "gpu" and all(isinstance(end, ManagedLock) and end.gpu for end in ends)
        # Nor is it a component of its own where it is conda packages.
        has_cuda = has_cuda and not any(decides_cuda(e) for e in ends if isinstance(e, ManagedLock))
        self.conda = conda
        self._before, self._after = (
            _End(lock, _components(lock, own, has_cuda=has_cuda), _requirements(lock, path), own)
            for lock, path, own in zip(ends, folders, conda, strict=True)
        )
        self._variables = {variable_key(name): name for end in ends for name, _ in end.variables}
        before = self._before.components
        after = self._after.components
        self.changed: dict[str, tuple[str | None, str | None]] = {
            name: self._values(name)
            for name in sorted(before.keys() | after)
            if before.get(name) != after.get(name) or conda[0].files(name) != conda[1].files(name)
        }
        frameworks = [catalogue.framework(end.framework) for end in ends if end.framework]
        aliases = [alias for framework in frameworks for alias in framework.aliases]
        self._frameworks = [name for name in aliases if name in self.changed]
        self.framework = next((name for name in self._frameworks if name in after), None)

    def needs(self) -> dict[str, set[str]]:
        """For each component, those that must be swapped if it is."""
        needs: dict[str, set[str]] = {name: set() for name in self.changed}
        for earlier, later in self._conflicts(self._before, self._after):
            needs[later].add(earlier)
        for later, earlier in self._conflicts(self._after, self._before):
            needs[later].add(earlier)
        for first, second in self._before.conda.renamed(self._after.conda):
            needs[first].add(second)
            needs[second].add(first)
        for name in self._frameworks:  # tensorflow and tf-nightly hold the same files
            needs[name].update(set(self._frameworks) - {name})
        return needs

    def admits(self, held: dict[str, str], name: str, version: str) -> bool:
        """Whether the packages of a hybrid accept another release of one of them."""
        return all(
            _meets({name: version}, name, wanted)
            for end in (self._before, self._after)
            for package in end.requirements.keys() & held
            if held[package] == end.components.get(package)
            for target, wanted in end.requirements[package]
            if target == name and _meets(end.components, name, wanted)
        )

    def has_releases(self, component: str) -> bool:
        """Whether to search among a component's releases. The bisect went through a framework's."""
        if any(component in end.components for end in self.conda):
            return False  # the index's releases are other builds
        return component not in (PYTHON, *self._frameworks, *self._variables)

    def shown(self, component: str, value: str | None) -> str | None:
        """A component's value, masked if it is a secret."""
        if value is None or component not in self._variables:
            return value
        return shown_value(self._variables[component], value)

    def _values(self, component: str) -> tuple[str | None, str | None]:
        """A component's two versions, with their builds if nothing else tells them apart."""
        before, after = (end.components.get(component) for end in (self._before, self._after))
        if before != after:
            return before, after
        first, second = (end.build(component) for end in self.conda)
        return f"{before} {first}", f"{after} {second}"

    def _conflicts(self, own: _End, other: _End) -> Iterator[tuple[str, str]]:
        """Pairs of a component of one end, and one of the `other` that it cannot work with."""
        for name in own.requirements.keys() & self.changed:
            for target, wanted in own.requirements[name]:
                # A requirement that its own environment does not meet evidently does not matter.
                matters = target in self.changed and _meets(own.components, target, wanted)
                if matters and not _meets(other.components, target, wanted):
                    yield name, target
        wheels = {file.name: file.version for file in other.lock.packages}
        for name, target in own.conda.conflicts(other.conda, wheels):
            if name != target and self.changed.keys() >= {name, target}:
                yield name, target
        # The catalogue knows which Python, CUDA and cuDNN a framework's release can work with.
        if self.framework and not own.lock.has_conda_framework:
            release = Stack(own.lock.framework, own.lock.version)
            for name in self.changed.keys() & {PYTHON, CUDA, CUDNN}:
                if not _can_work(replace(release, **{name: other.components[name]})):  # type: ignore[arg-type]
                    yield self.framework, name
        if self.changed.keys() >= {CUDA, CUDNN}:
            mixed = Stack(
                python=own.lock.python, cuda=own.components[CUDA], cudnn=other.components[CUDNN]
            )
            if not _can_work(mixed):
                yield CUDA, CUDNN


def _can_work(stack: Stack) -> bool:
    release = rules.catalogued(stack)
    if not release and not stack.python:
        return False  # outside the catalogue, nothing vouches for another CUDA
    try:
        rules.settle(stack, release)
    except BadInput:
        return False
    return True


def _components(lock: Lock, conda: CondaEnd, *, has_cuda: bool) -> dict[str, str]:
    # Of several projects that one conda package installs, only one is a component.
    further = lock.provided.keys() - conda.components.keys() if conda.components else set()
    projects = {name: version for name, version in lock.versions.items() if name not in further}
    components = conda.versions | projects | {PYTHON: lock.python}
    components |= {source.name: source.location for source in lock.sources if not source.version}
    if has_cuda and lock.gpu:
        components |= {CUDA: lock.gpu.cuda, CUDNN: lock.gpu.cudnn}
    return components | {variable_key(name): value for name, value in lock.variables}


def _meets(components: dict[str, str], name: str, wanted: SpecifierSet) -> bool:
    try:
        return name in components and wanted.contains(Version(components[name]), prereleases=True)
    except InvalidVersion:
        return True


def _requirements(lock: Lock, folders: Sequence[str]) -> _Requirements:
    markers = {
        "python_version": versions.series(lock.python),
        "python_full_version": lock.python,
        "extra": "",
    }
    by_package: _Requirements = {}
    for package in importlib.metadata.distributions(path=list(folders)):
        metadata = package.metadata
        found = []
        python = [f"python{spec}" for spec in metadata.get_all("Requires-Python") or ()]
        for text in (*python, *(package.requires or ())):
            with suppress(InvalidRequirement, UndefinedComparison, UndefinedEnvironmentName):
                requirement = Requirement(text)
                if not requirement.marker or requirement.marker.evaluate(markers):
                    found.append((canonical(requirement.name), requirement.specifier))
        for name in metadata.get_all("Name") or ():
            by_package.setdefault(
                canonical(name), found
            )  # the first on the path is the one imported
    return by_package
