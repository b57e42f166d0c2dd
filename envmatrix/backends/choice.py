"""Each lock to the backend that can build it. One run may have several kinds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from functools import cached_property

from envmatrix.backends.base import Backend
from envmatrix.backends.venv import VenvBackend
from envmatrix.locking.resolver import Resolver
from envmatrix.model.choices import BackendName
from envmatrix.model.image import ContainerOptions
from envmatrix.model.lock import Cost, Device, Environment, Lock
from envmatrix.sources.package_sources import PackageSources


class Backends:
    """Those for images are imported on first use, which would cost every `exec` some time."""

    def __init__(
        self,
        package_sources: PackageSources,
        resolver: Resolver,
        name: BackendName,
        imaging: ContainerOptions,
    ) -> None:
        self._package_sources, self._resolver, self._name, self._imaging = (
            package_sources,
            resolver,
            name,
            imaging,
        )
        self._venv = VenvBackend(package_sources)

    def cost(self, locks: Sequence[Lock], device: Device) -> Cost:
        costs = [backend.cost(own, device) for backend, own in self._sorted(locks).items()]
        return Cost(sum(cost.download for cost in costs), sum(cost.occupy for cost in costs))

    def claim(self, lock: Lock, device: Device) -> AbstractContextManager[list[int]]:
        return self._for(lock).claim(lock, device)

    def prefetch(self, locks: Sequence[Lock], device: Device) -> None:
        for backend, own in self._sorted(locks).items():
            backend.prefetch(own, device)

    def build(self, lock: Lock, device: Device, again: Collection[str] = ()) -> Environment:
        return self._for(lock).build(lock, device, again)

    def packages(self, lock: Lock, device: Device) -> list[str]:
        return self._for(lock).packages(lock, device)

    def _for(self, lock: Lock) -> Backend:
        if lock.image:
            return self._adopted
        return self._venv if lock.existing or self._name == "venv" else self._images

    def _sorted(self, locks: Sequence[Lock]) -> dict[Backend, list[Lock]]:
        found = defaultdict(list)
        for lock in locks:
            found[self._for(lock)].append(lock)
        return found

    @cached_property
    def _images(self) -> Backend:
        from envmatrix.backends.containers.images import ImageBackend

        return ImageBackend(self._package_sources, self._imaging)

    @cached_property
    def _adopted(self) -> Backend:
        from envmatrix.backends.containers.foreign import AdoptedBackend

        return AdoptedBackend(self._package_sources, self._resolver, self._imaging)
