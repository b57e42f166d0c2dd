"""Where a run measures, and what builds its stacks there."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from envmatrix.backends.builder import Builder
from envmatrix.executors.base import Executor
from envmatrix.locking.resolver import Resolver
from envmatrix.model.choices import BackendName
from envmatrix.model.cluster import Site
from envmatrix.model.image import ContainerOptions
from envmatrix.model.lock import Device
from envmatrix.model.measurement import Gpu
from envmatrix.model.progress import Progress
from envmatrix.store.build_cache import BuildCache


@dataclass(frozen=True, kw_only=True)
class Testbed:
    """A testbed is the hardware that a run was given, with the means to put stacks on it."""

    resolver: Resolver
    builder: Builder
    executor: Executor
    site: Site  # a host like all those that rounds run on
    gpu: Gpu | None  # None if the CPU is measured, whatever the host has
    folder: Path  # the working folder of the workers
    backend: BackendName
    containers: ContainerOptions
    build_cache: BuildCache
    progress: Progress

    @property
    def device(self) -> Device:
        return self.builder.device

    @property
    def is_cluster(self) -> bool:
        return self.executor.is_parallel
