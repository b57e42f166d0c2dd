"""Images: what goes into one, and how a process is started in it."""

from __future__ import annotations

import re
from dataclasses import dataclass

from envmatrix.model.choices import EngineName
from envmatrix.model.stack import Pairs

DEFAULT_BASE = "debian:12-slim"
ROOT = "/opt/envmatrix"
PIN = "/envmatrix.lock"
REFERENCE = re.compile(r"\w[\w.:/-]{0,400}(?:@sha256:[0-9a-f]{64})?", re.A)  # so with no password

ENGINE_FAULT = 255
"""How a container's process ends if the engine is to blame. It is Apptainer's own code."""


def hides_the_image(path: str) -> bool:
    """Whether a host's folder, mounted at its own path, would cover what a container needs."""
    own = rf"/(usr(/\w+)?|s?bin|lib(64)?|etc|opt|var|(proc|sys)(/.*)?)?|{ROOT}"
    return re.fullmatch(own, path) is not None


@dataclass(frozen=True)
class Image:
    id: str  # what the engine runs: a hash, or a SIF's path
    name: str  # what a user gives to the engine
    pinned: str  # by its digest: `repository@sha256:...`, or with no registry its hash alone


@dataclass(frozen=True)
class Layer:
    name: str  # its folder in the build context
    key: str  # of its files, and of all that lie below it


@dataclass(frozen=True)
class Recipe:
    title: str
    base: Image
    layers: tuple[Layer, ...]
    variables: Pairs
    labels: Pairs

    @property
    def key(self) -> str:
        return self.layers[-1].key


@dataclass(frozen=True)
class Mount:
    path: str
    writable: bool = True
    target: str | None = None  # its own path, unless given


@dataclass(frozen=True)
class ContainerOptions:
    """What the user said of images and containers."""

    base: str | None = None
    mounts: tuple[Mount, ...] = ()
    passed: tuple[str, ...] = ()  # the host's variables that a container gets

    @property
    def identity(self) -> str:
        """Its part in the identity of a run. Stored runs hold this text, so it cannot change."""
        return f"Imaging(base={self.base!r}, mounts={self.mounts!r}, passed={self.passed!r})"


@dataclass(frozen=True)
class Container:
    """The part of an environment that says where its Python is to be found."""

    engine: EngineName
    image: Image
    paths: Pairs = ()  # the image's own PATH and the like, which we add to
    mounts: tuple[Mount, ...] = ()
    passed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Launch:
    image: str
    arguments: tuple[str, ...]
    folder: str = "/"
    variables: Pairs = ()
    mounts: tuple[Mount, ...] = ()
    gpu: str | None = None  # a selector
    fault_code: int = ENGINE_FAULT
