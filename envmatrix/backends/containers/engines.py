"""The container engines by name. Each is imported only when used, as Docker's SDK is slow."""

from __future__ import annotations

from envmatrix.backends.containers.base import Engine, Invocation
from envmatrix.model.choices import EngineName
from envmatrix.model.image import Launch
from envmatrix.model.progress import Progress
from envmatrix.store.build_cache import BuildCache


def create(name: EngineName, build_cache: BuildCache, progress: Progress) -> Engine:
    return _engine_class(name)(build_cache, progress)


def invocation(name: EngineName, launch: Launch) -> Invocation:
    return _engine_class(name).invocation(launch)


def _engine_class(name: EngineName) -> type[Engine]:
    match name:
        case "docker":
            from envmatrix.backends.containers.docker import Docker

            return Docker
        case "apptainer":
            from envmatrix.backends.containers.apptainer import Apptainer

            return Apptainer
