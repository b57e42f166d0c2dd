"""Images that envmatrix did not build. What a stack adds to one is laid over it from the host."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from envmatrix.backends import installed
from envmatrix.backends.containers import inspection
from envmatrix.backends.containers.base import Engine
from envmatrix.backends.containers.images import editable_mounts
from envmatrix.backends.venv import VenvBackend
from envmatrix.locking.components import ComponentResolver
from envmatrix.model import versions
from envmatrix.model.image import Container, ContainerOptions, Image, Mount
from envmatrix.model.lock import Cost, Device, Environment, ImageLock, ManagedLock, python_version
from envmatrix.sources.package_sources import PackageSources


class AdoptedBackend:
    def __init__(
        self,
        package_sources: PackageSources,
        components: ComponentResolver,
        engine: Engine,
        imaging: ContainerOptions,
    ) -> None:
        self._package_sources = package_sources
        self._components = components
        self._engine = engine
        self._home = package_sources.build_cache.home
        self._imaging = imaging
        self._venv = VenvBackend(package_sources)

    def cost(self, locks: Sequence[ImageLock], device: Device) -> Cost:
        return self._venv.cost([*filter(None, map(self._added, locks))], "cpu")

    @contextmanager
    def claim(self, lock: ImageLock, device: Device) -> Iterator[list[int]]:
        with ExitStack() as claims:
            added = self._added(lock)
            held = claims.enter_context(self._venv.claim(added, "cpu")) if added else []
            key = self._engine.key(self._image(lock))
            yield [*held, claims.enter_context(self._package_sources.build_cache.claim(key))]

    def prefetch(self, locks: Sequence[ImageLock], device: Device) -> None:
        pass

    def build(self, lock: ImageLock, device: Device, again: Collection[str] = ()) -> Environment:
        image, overlay = self._image(lock), self._overlay(lock)
        contents = inspection.describe(self._engine, self._home, image)
        mounts = (*self._imaging.mounts, *editable_mounts(lock))
        mounts += (Mount(overlay, writable=False),) if overlay else ()
        return Environment(
            python=contents.executable,
            device=device,
            cuda_cache=str(self._home.cuda_cache),
            managed=False,
            overlay=overlay,
            variables=lock.variables,
            container=Container(
                self._engine.name,
                image,
                contents.paths,
                mounts,
                self._imaging.passed,
            ),
        )

    def packages(self, lock: ImageLock, device: Device) -> list[str]:
        own = inspection.describe(self._engine, self._home, self._image(lock)).folders
        return [*filter(None, [self._overlay(lock)]), *own]

    def _image(self, lock: ImageLock) -> Image:
        return self._engine.fetch(lock.image.reference)

    def _added(self, lock: ImageLock) -> ManagedLock | None:
        """The image's own Python cannot run on the host, so one of its series installs them."""
        if not lock.has_overlay:
            return None
        files = self._components.interpreter(versions.series(lock.python))
        return ManagedLock(
            name=lock.name,
            framework=None,
            version=None,
            python=python_version(files),
            interpreter=files,
            packages=lock.packages,
            sources=lock.sources,
        )

    def _overlay(self, lock: ImageLock) -> str | None:
        if not (added := self._added(lock)):
            return None
        site = installed.site_packages(Path(self._venv.build(added, "cpu").python).parent.parent)
        installed.make_overlay(site)
        return str(site)
