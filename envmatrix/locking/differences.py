"""What differs between two locks, and which of it can only be swapped together."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from envmatrix.errors import BadInput
from envmatrix.model import versions
from envmatrix.model.lock import Device, Lock, ManagedLock
from envmatrix.model.secrets import shown_value
from envmatrix.model.stack import Stack, variable_key
from envmatrix.stacks import catalogue, rules
from envmatrix.stacks.names import canonical

PYTHON, CUDA, CUDNN = "python", "cuda", "cudnn"

Demands = dict[str, list[tuple[str, SpecifierSet]]]
"""For each package, what it needs of others and of Python."""


class Differences:
    def __init__(
        self, ends: tuple[Lock, Lock], folders: Sequence[Sequence[str]], device: Device
    ) -> None:
        """`folders` are where each end's packages are installed."""
        self.ends = ends
        # CUDA does nothing on a CPU, and in an existing environment it is packages or the host's.
        has_cuda = device == "gpu" and all(isinstance(end, ManagedLock) and end.gpu for end in ends)
        self._parts = [_components(end, has_cuda) for end in ends]
        self._demands = [_read(end, path) for end, path in zip(ends, folders, strict=True)]
        self._variables = {variable_key(name): name for end in ends for name, _ in end.variables}
        before, after = self._parts
        self.changed: dict[str, tuple[str | None, str | None]] = {
            name: (before.get(name), after.get(name))
            for name in sorted(before.keys() | after)
            if before.get(name) != after.get(name)
        }
        aliases = [
            a for end in ends if end.framework for a in catalogue.framework(end.framework).aliases
        ]
        self._frameworks = [name for name in dict.fromkeys(aliases) if name in self.changed]
        self.framework = next((name for name in self._frameworks if name in after), None)

    def needs(self) -> dict[str, set[str]]:
        """For each component, those that must be swapped if it is."""
        needs: dict[str, set[str]] = {name: set() for name in self.changed}
        for side, demands in enumerate(self._demands):
            own, other = self._parts[side], self._parts[1 - side]
            for name in demands.keys() & needs:
                for target, wanted in demands[name]:
                    # A demand that its own environment does not meet evidently does not matter.
                    if (
                        target in needs
                        and _meets(own, target, wanted)
                        and not _meets(other, target, wanted)
                    ):
                        swapped, follower = (name, target) if side else (target, name)
                        needs[swapped].add(follower)
        for name in self._frameworks:  # tensorflow and tf-nightly hold the same files
            needs[name].update(set(self._frameworks) - {name})
        for swapped, follower in self._catalogue_rules():
            needs[swapped].add(follower)
        return needs

    def admits(self, held: dict[str, str], name: str, version: str) -> bool:
        """Whether the packages of a hybrid accept another release of one of them."""
        return all(
            _meets({name: version}, name, wanted)
            for parts, demands in zip(self._parts, self._demands, strict=True)
            for package in demands.keys() & held
            if held[package] == parts.get(package)
            for target, wanted in demands[package]
            if target == name and _meets(parts, name, wanted)
        )

    def has_releases(self, component: str) -> bool:
        """The framework's own are the path of the bisect, and are not gone through again."""
        return component not in (PYTHON, *self._frameworks, *self._variables)

    def shown(self, component: str, value: str | None) -> str | None:
        is_variable = value is not None and component in self._variables
        return shown_value(self._variables[component], value or "") if is_variable else value

    def _catalogue_rules(self) -> Iterator[tuple[str, str]]:
        """Which Python, CUDA and cuDNN each framework release can work with."""
        for side, end in enumerate(self.ends):
            own, other = self._parts[side], self._parts[1 - side]
            plain = Stack(end.framework, end.version)
            pairs = [
                (self.framework, name, replace(plain, **{name: other[name]}))  # type: ignore[arg-type]
                for name in self.changed.keys() & {PYTHON, CUDA, CUDNN}
                if self.framework
            ]
            if self.changed.keys() >= {CUDA, CUDNN}:
                pairs.append(
                    (CUDA, CUDNN, Stack(python=end.python, cuda=own[CUDA], cudnn=other[CUDNN]))
                )
            for stays, comes, stack in pairs:
                if not _can_work(stack):
                    yield (stays, comes) if side else (comes, stays)


def _can_work(stack: Stack) -> bool:
    release = rules.catalogued(stack)
    if not release and not stack.python:
        return False  # outside the catalogue, nothing vouches for another CUDA
    try:
        rules.settle(stack, release)
    except BadInput:
        return False
    return True


def _components(lock: Lock, has_cuda: bool) -> dict[str, str]:
    parts = lock.versions | {PYTHON: lock.python}
    parts |= {source.name: source.location for source in lock.sources if not source.version}
    if has_cuda and lock.gpu:
        parts |= {CUDA: lock.gpu.cuda, CUDNN: lock.gpu.cudnn}
    return parts | {variable_key(name): value for name, value in lock.variables}


def _meets(parts: dict[str, str], name: str, wanted: SpecifierSet) -> bool:
    try:
        return name in parts and wanted.contains(Version(parts[name]), prereleases=True)
    except InvalidVersion:
        return True


def _read(lock: Lock, folders: Sequence[str]) -> Demands:
    markers = {
        "python_version": versions.series(lock.python),
        "python_full_version": lock.python,
        "extra": "",
    }
    demands: Demands = {}
    for package in importlib.metadata.distributions(path=list(folders)):
        metadata, found = package.metadata, []
        python = [f"python{spec}" for spec in metadata.get_all("Requires-Python") or ()]
        for text in (*python, *(package.requires or ())):
            with suppress(InvalidRequirement, UndefinedComparison, UndefinedEnvironmentName):
                requirement = Requirement(text)
                if not requirement.marker or requirement.marker.evaluate(markers):
                    found.append((canonical(requirement.name), requirement.specifier))
        for name in metadata.get_all("Name") or ():
            demands.setdefault(canonical(name), found)  # the first on the path is the one imported
    return demands
