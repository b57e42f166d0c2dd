"""Images: what goes into one, and how a process is started in it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from envmatrix.model.choices import EngineName
from envmatrix.model.stack import Pairs

DEFAULT_BASE = "debian:12-slim"
ROOT = "/opt/envmatrix"  # where an image has its Python, packages and CUDA
CONDA_ROOT = f"{ROOT}/conda"  # in place of a virtualenv, for a lock that has conda packages
PIN = "/envmatrix.lock"  # where an image has its pin
REFERENCE = re.compile(r"\w[\w.:/-]{0,400}(?:@sha256:[0-9a-f]{64})?", re.A)
"""What an image's name may be. One with a password in it does not match."""

ENGINE_FAULT = 255
"""How a container's process ends if the engine is to blame. It is Apptainer's own code."""


def hides_the_image(path: str) -> bool:
    """Whether a host's folder, mounted at its own path, would cover what a container needs."""
    own = rf"/(usr(/\w+)?|s?bin|lib(64)?|etc|opt|var|(proc|sys)(/.*)?)?|{ROOT}"
    return re.fullmatch(own, path) is not None


@dataclass(frozen=True)
class Image:
    """An image is one that an engine has, under the three names that it goes by."""

    id: str  # what the engine runs: a hash, or a SIF's path
    name: str  # what a user gives to the engine
    pinned: str  # by its digest: `repository@sha256:...`, or with no registry its hash alone


@dataclass(frozen=True)
class Layer:
    """A layer is the part of an image that holds one kind of file, such as CUDA."""

    name: str  # its folder in the build context
    key: str  # of its files, and of all that lie below it


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A recipe says all that goes into an image, but does not hold the files."""

    title: str
    base: Image
    layers: tuple[Layer, ...]
    variables: Pairs
    labels: Pairs
    entrypoint: str | None = None  # a program that every command is to go through

    @property
    def key(self) -> str:
        return self.layers[-1].key


@dataclass(frozen=True)
class Mount:
    """A mount shows a folder of the host inside a container."""

    path: str
    _: KW_ONLY
    writable: bool = True
    target: str | None = None  # its own path, unless given

    @property
    def place(self) -> str:
        """Where the folder is inside the container."""
        return self.target or self.path


def mounts_key(mounts: Sequence[Mount]) -> str:
    """The text that stands for mounts in stored keys, and so cannot change."""
    listed = ", ".join(
        f"Mount(path={mount.path!r}, writable={mount.writable}, target={mount.target!r})"
        for mount in mounts
    )
    return f"({listed},)" if len(mounts) == 1 else f"({listed})"


@dataclass(frozen=True)
class ContainerOptions:
    """These options are the user's base image, mounts and variables for containers."""

    base: str | None = None
    mounts: tuple[Mount, ...] = ()
    passed: tuple[str, ...] = ()  # the host's variables that a container gets

    @property
    def identity(self) -> str:
        """Its part in the identity of a run. Stored runs hold this text, so it cannot change."""
        mounts = mounts_key(self.mounts)
        return f"Imaging(base={self.base!r}, mounts={mounts}, passed={self.passed!r})"


@dataclass(frozen=True, kw_only=True)
class Container:
    """A container is where an environment's Python is, if that is not on the host."""

    engine: EngineName
    image: Image
    paths: Pairs = ()  # the image's own PATH and the like, which we add to
    mounts: tuple[Mount, ...] = ()
    passed: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Launch:
    """A launch is one run of a program in an image, in terms that any engine takes."""

    image: str
    arguments: tuple[str, ...]
    folder: str = "/"
    variables: Pairs = ()
    mounts: tuple[Mount, ...] = ()
    gpu: str | None = None  # a selector
    fault_code: int = ENGINE_FAULT
