"""What every workflow that builds has at hand."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from envmatrix.backends.choice import Backends
from envmatrix.host import machine
from envmatrix.host.gpu import find_gpu
from envmatrix.locking.components import ComponentResolver
from envmatrix.locking.resolver import Resolver
from envmatrix.model import units
from envmatrix.model.choices import BackendName
from envmatrix.model.image import ContainerOptions
from envmatrix.model.lock import Device, Lock
from envmatrix.model.measurement import Gpu
from envmatrix.model.progress import Progress
from envmatrix.sources.package_sources import PackageSources
from envmatrix.stacks import builds
from envmatrix.store.build_cache import BuildCache
from envmatrix.store.disk import Disk
from envmatrix.store.home import Home

if TYPE_CHECKING:
    from envmatrix.executors.base import Executor
    from envmatrix.executors.slurm.executor import SlurmExecutor
    from envmatrix.model.cluster import Site
    from envmatrix.model.registry import Flag


class Workspace:
    def __init__(
        self,
        progress: Progress,
        device: Device | Literal["auto"] = "auto",
        max_disk: int | None = None,
        refresh: bool = False,
        backend: BackendName = "venv",
        imaging: ContainerOptions | None = None,
    ) -> None:
        machine.require_linux()
        self.progress = progress
        self.home = Home.default()
        self.build_cache = BuildCache(self.home, progress)
        self.disk = Disk(self.build_cache, max_disk, progress)
        self.package_sources = PackageSources(self.build_cache, self.disk, progress)
        components = ComponentResolver(self.package_sources, refresh=refresh)
        self.backend_name, self.imaging = backend, imaging or ContainerOptions()
        self.backend = Backends(self.package_sources, components, backend, self.imaging)
        self.resolver = Resolver(self.package_sources, components, self.backend.inspect_image)
        self._asked = device
        self._preferred: Device | None = None
        self._warned: set[str] = set()
        self.preferred_hardware: str | None = None
        self.cluster: SlurmExecutor | None = None  # then `gpu` and `site` are those of its nodes

    def prefer(self, device: Device) -> None:
        """Decide what `auto` means, where this host is not what matters."""
        self._preferred = device

    def prefer_cpu_for(self, lock: Lock) -> None:
        """A framework that was built without CUDA has no use for this host's GPU."""
        if builds.lacks_cuda(lock.version):
            self.prefer("cpu")

    @property
    def gpu(self) -> Gpu | None:
        """The GPU to measure on, unless the CPU is to be used."""
        return None if self._chosen == "cpu" else self._found

    @property
    def device(self) -> Device:
        return self._chosen or ("gpu" if self.gpu else "cpu")

    @property
    def is_cpu_asked(self) -> bool:
        return self._asked == "cpu"

    @property
    def _chosen(self) -> Device | None:
        return self._preferred if self._asked == "auto" else self._asked

    @cached_property
    def _found(self) -> Gpu | None:
        return self.site.gpu if self.cluster else find_gpu()

    @cached_property
    def executor(self) -> Executor:
        from envmatrix.executors.local import LocalExecutor

        on_cpu = self._chosen == "cpu"
        if self.cluster:
            return self.cluster.configured(
                on_cpu=on_cpu, preferred_hardware=self.preferred_hardware
            )
        return LocalExecutor(self.progress, on_cpu=on_cpu)

    @cached_property
    def site(self) -> Site:
        return self.executor.site()

    @property
    def has_registry(self) -> bool:
        return bool(os.environ.get("ENVMATRIX_REGISTRY")) or self.home.login.exists()

    def warn(self, locks: Sequence[Lock]) -> None:
        """Pass on what the lab has flagged."""
        if self.has_registry:
            from envmatrix.workflows.registry import registry_cache

            for warning in (
                line for lock in locks for line in registry_cache.warnings(lock, self._flags)
            ):
                if warning not in self._warned:
                    self.progress.warning(warning)
                    self._warned.add(warning)

    @cached_property
    def _flags(self) -> tuple[Flag, ...]:
        from envmatrix.workflows.registry import registry_cache

        return registry_cache.flags(self.home, self.progress)

    def announce(self, locks: Sequence[Lock], at_most: bool = False) -> None:
        """Say what building these will take, before it starts."""
        cost = self.backend.cost(locks, self.device)
        if not cost.download or self.package_sources.mirror:
            return
        unbuilt = [lock for lock in locks if self.backend.cost([lock], self.device).download]
        self.warn(unbuilt)
        what = unbuilt[0].name if len(unbuilt) == 1 else f"{len(unbuilt)} stacks"
        limit = self.disk.limit
        self.progress.notice(
            f"Building {what}: {'at most ' * at_most}{units.size(cost.download)} to download, "
            f"about {units.size(cost.occupy)} on disk"
            + (f", within a limit of {units.size(limit)}" if limit is not None else "")
        )
