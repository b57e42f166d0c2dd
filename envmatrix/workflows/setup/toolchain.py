"""Putting together what resolves and builds stacks on this machine, as a command's options say."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from envmatrix.backends.builder import Builder
from envmatrix.backends.choice import Backends
from envmatrix.host import machine
from envmatrix.locking.components import ComponentResolver
from envmatrix.locking.resolver import Resolver
from envmatrix.model.choices import BackendName
from envmatrix.model.image import ContainerOptions
from envmatrix.model.lock import Device
from envmatrix.model.progress import Progress
from envmatrix.options import BackendOptions, StackOptions
from envmatrix.sources.package_sources import PackageSources
from envmatrix.store.build_cache import BuildCache
from envmatrix.store.disk import Disk
from envmatrix.store.home import Home
from envmatrix.workflows.registry_cache.flag_warnings import FlagWarnings


def open_cache(progress: Progress) -> BuildCache:
    machine.require_linux()
    return BuildCache(Home.default(), progress)


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    """A workflow makes one toolchain at its start, and hands each part to the code that needs it.

    No part depends on the device. Once a workflow has chosen that, it asks for a `builder`.
    """

    package_sources: PackageSources
    resolver: Resolver
    backends: Backends
    backend: BackendName
    containers: ContainerOptions
    flags: FlagWarnings
    build_cache: BuildCache
    progress: Progress

    @classmethod
    def of(cls, options: BackendOptions, progress: Progress) -> Toolchain:
        containers = options.containers()
        build_cache = open_cache(progress)
        disk = Disk(build_cache, options.max_disk, progress)
        package_sources = PackageSources(build_cache, disk, progress)
        refresh = isinstance(options, StackOptions) and options.refresh
        components = ComponentResolver(package_sources, refresh=refresh)
        backends = Backends(package_sources, components, options.backend, containers)
        return cls(
            package_sources=package_sources,
            resolver=Resolver(package_sources, components, backends.inspect_image),
            backends=backends,
            backend=options.backend,
            containers=containers,
            flags=FlagWarnings(build_cache.home, progress),
            build_cache=build_cache,
            progress=progress,
        )

    def with_mirror(self, mirror: Path) -> Toolchain:
        """A toolchain that builds from an unpacked bundle, and never from the network."""
        disk = self.package_sources.disk
        package_sources = PackageSources(self.build_cache, disk, self.progress, mirror=mirror)
        components = ComponentResolver(package_sources, refresh=False)
        backends = Backends(package_sources, components, self.backend, self.containers)
        return replace(self, package_sources=package_sources, backends=backends)

    def builder(self, device: Device) -> Builder:
        return self._builder(self.backends, device)

    def venv_builder(self, device: Device) -> Builder:
        """A builder of virtualenvs, whichever backend the options name."""
        venv = Backends(self.package_sources, self.resolver.components, "venv", self.containers)
        return self._builder(venv, device)

    def _builder(self, backends: Backends, device: Device) -> Builder:
        return Builder(
            backends,
            device,
            disk=self.package_sources.disk,
            progress=self.progress,
            warn=self.flags.warn,
            is_offline=bool(self.package_sources.mirror),
        )
