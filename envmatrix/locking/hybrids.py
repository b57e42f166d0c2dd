"""Locks that have some components of one lock, and the rest of another."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from envmatrix.errors import Impossible
from envmatrix.locking.components import ComponentResolver
from envmatrix.locking.differences import CUDA, CUDNN, PYTHON, Differences
from envmatrix.model import versions
from envmatrix.model.lock import CudaGroup, Lock, ManagedLock
from envmatrix.model.stack import Stack, variable_key
from envmatrix.stacks import catalogue, rules


class Hybrids:
    def __init__(self, components: ComponentResolver, differences: Differences) -> None:
        self._components = components
        self._differences = differences
        self._ends = differences.ends

    def lock(self, swaps: Collection[str], release: tuple[str, str] | None = None) -> Lock:
        """The earlier lock with `swaps` from the later, and one component at another `release`.

        Raises Impossible if that cannot be had.
        """
        before, after = self._ends

        def side(component: str) -> Lock:
            return after if component in swaps else before

        names = before.versions.keys() | after.versions
        wanted = {n: side(n).versions[n] for n in names if n in side(n).versions}
        chosen = dict([release] if release else [])
        for name in chosen.keys() - {CUDA, CUDNN}:
            wanted |= self._with_needs(name, chosen[name], wanted, side(PYTHON).python)
        # An existing environment can be added to, but cannot lose a package.
        base = min(
            (end for end in self._ends if end.python == side(PYTHON).python),
            key=lambda end: (
                len(_installed(end).keys() - wanted),
                len(wanted.items() - end.versions.items()),
            ),
        )
        sources = [s for name in wanted for s in side(name).sources if s.name == name]
        needed = wanted.items() - _installed(base).items() - {(s.name, s.version) for s in sources}
        at_hand = {
            (file.name, file.version): file
            for end in self._ends
            for file in end.packages
            if versions.series(end.python) == versions.series(base.python)
        }
        fetched = self._components.packages(base.python, sorted(needed - at_hand.keys()))
        framework = side(self._differences.framework or "")
        variables = dict(before.variables + after.variables)
        return replace(
            base,
            name=f"{before.name} with {_described(swaps, chosen)}",
            framework=framework.framework,
            version=framework.version,
            packages=tuple(sorted([*(at_hand[pin] for pin in needed & at_hand.keys()), *fetched])),
            sources=tuple(sorted(sources)),
            gpu=self._cuda(framework, side(CUDA), side(CUDNN), chosen, base) or base.gpu,
            variables=tuple(
                pair
                for name in sorted(variables)
                for pair in side(variable_key(name)).variables
                if pair[0] == name
            ),
        )

    def releases(self, component: str) -> list[str]:
        """A component's final releases between the two locks', in order from one to the other."""
        first, last = self._differences.changed[component]
        toolkits = catalogue.toolkits()
        if not first or not last or not self._differences.has_releases(component):
            return []
        if component == CUDA:
            known = {toolkit.version for toolkit in toolkits}
        elif component == CUDNN:
            known = {v for toolkit in toolkits for v in toolkit.conda_cudnn + toolkit.wheel_cudnn}
        else:
            known = set(self._components.versions(component))
        try:
            low, high = sorted(map(Version, (first, last)))
        except InvalidVersion:
            return []
        inside = (version for version in known if low < Version(version) < high)
        return sorted(inside, key=Version, reverse=low != Version(first))

    def _with_needs(
        self, name: str, version: str, held: dict[str, str], python: str
    ) -> dict[str, str]:
        """A release that neither lock has, and whatever it needs that the hybrid lacks."""
        if not self._differences.admits(held, name, version):
            raise Impossible(f"the other packages do not accept {name} {version}")
        others = sorted((n, v) for n, v in held.items() if n != name and "+" not in v)
        files = self._components.packages(python, [(name, version)], beside=others)
        return {file.name: file.version for file in files if file.name not in dict(others)}

    def _cuda(
        self, framework: Lock, cuda: Lock, cudnn: Lock, chosen: dict[str, str], base: Lock
    ) -> CudaGroup | None:
        # A plugin goes with the framework's release and with the Python, whatever the CUDA.
        name = framework.framework
        has_plugins = bool(
            name and catalogue.framework(name).plugins and isinstance(base, ManagedLock)
        )
        is_changed = has_plugins or self._differences.changed.keys() & {CUDA, CUDNN}
        if not (is_changed and cuda.gpu and cudnn.gpu):
            return None
        if framework is cuda is cudnn and not (has_plugins or chosen.keys() & {CUDA, CUDNN}):
            return cuda.gpu
        if not self._differences.changed.keys() & {CUDA, CUDNN}:
            cuda = cudnn = framework if framework.gpu else cuda
        assert cuda.gpu
        assert cudnn.gpu
        stack = Stack(
            framework.framework,
            framework.version,
            python=base.python if has_plugins or not name else None,
            cuda=chosen.get(CUDA, cuda.gpu.cuda) or None,
            cudnn=chosen.get(CUDNN, cudnn.gpu.cudnn) or None,
        )
        parts = rules.settle(stack, self._components.release(stack)).gpu
        return self._components.cuda(parts) if parts else None


def _installed(lock: Lock) -> dict[str, str]:
    """The packages that are there whatever the lock says."""
    return {} if isinstance(lock, ManagedLock) else dict(lock.installed)


def _described(swaps: Collection[str], chosen: dict[str, str]) -> str:
    words = [f"{name} {version}" for name, version in chosen.items()] + sorted(swaps)
    return ", ".join(words) if len(words) < 4 else f"{len(words)} swaps"
