"""Images that envmatrix did not build. What a stack adds to one is laid over it from the host."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from envmatrix.backends import installed
from envmatrix.backends.containers import inspection
from envmatrix.backends.containers.images import editable_mounts
from envmatrix.backends.venv import VenvBackend
from envmatrix.locking.resolver import Resolver
from envmatrix.model import versions
from envmatrix.model.image import Container, ContainerOptions, Image, Mount
from envmatrix.model.lock import Cost, Device, Environment, Lock
from envmatrix.sources.package_sources import PackageSources


class AdoptedBackend:
    def __init__(
        self, package_sources: PackageSources, resolver: Resolver, imaging: ContainerOptions
    ) -> None:
        self._package_sources = package_sources
        self._resolver = resolver
        self._imaging = imaging
        self._venv = VenvBackend(package_sources)

    def cost(self, locks: Sequence[Lock], device: Device) -> Cost:
        return self._venv.cost([*filter(None, map(self._added, locks))], "cpu")

    @contextmanager
    def claim(self, lock: Lock, device: Device) -> Iterator[list[int]]:
        with ExitStack() as claims:
            added = self._added(lock)
            held = claims.enter_context(self._venv.claim(added, "cpu")) if added else []
            key = self._package_sources.engine.key(self._image(lock))
            yield [*held, claims.enter_context(self._package_sources.build_cache.claim(key))]

    def prefetch(self, locks: Sequence[Lock], device: Device) -> None:
        pass

    def build(self, lock: Lock, device: Device, again: Collection[str] = ()) -> Environment:
        image, overlay = self._image(lock), self._overlay(lock)
        facts = inspection.describe(self._package_sources, image)
        mounts = (*self._imaging.mounts, *editable_mounts(lock))
        mounts += (Mount(overlay, writable=False),) if overlay else ()
        return Environment(
            facts.executable,
            device,
            str(self._package_sources.build_cache.home.cuda_cache),
            managed=False,
            overlay=overlay,
            variables=lock.variables,
            container=Container(
                self._package_sources.engine.name,
                image,
                tuple(facts.paths.items()),
                mounts,
                self._imaging.passed,
            ),
        )

    def packages(self, lock: Lock, device: Device) -> list[str]:
        own = inspection.describe(self._package_sources, self._image(lock)).folders
        return [*filter(None, [self._overlay(lock)]), *own]

    def _image(self, lock: Lock) -> Image:
        assert lock.existing
        assert lock.existing.image
        return self._package_sources.engine.fetch(lock.existing.image)

    def _added(self, lock: Lock) -> Lock | None:
        """The image's own Python cannot run on the host, so one of its series installs them."""
        if not (lock.packages or lock.sources):
            return None
        files = self._resolver.interpreter(versions.series(lock.python))
        python = next(file.version for file in files if file.name == "python")
        return Lock(lock.name, None, None, python, files, lock.packages, lock.sources)

    def _overlay(self, lock: Lock) -> str | None:
        if not (added := self._added(lock)):
            return None
        site = installed.site_packages(Path(self._venv.build(added, "cpu").python).parent.parent)
        installed.make_overlay(site)
        return str(site)
