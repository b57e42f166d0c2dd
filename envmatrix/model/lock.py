"""A lock: a stack resolved to exact files, the same on any host."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from envmatrix.model.image import Container
from envmatrix.model.secrets import is_private
from envmatrix.model.stack import Existing, Pairs, StackSummary

Device = Literal["cpu", "gpu"]


def digest(*values: object) -> str:
    """A short identity for values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()[:16]


@dataclass(frozen=True, order=True)
class LockedFile:
    """A file named by its hash, with no address, so that any mirror can supply it."""

    name: str
    version: str
    kind: Literal["wheel", "sdist", "conda"]
    filename: str  # for conda, with its subdirectory
    sha256: str
    size: int  # 0 if the index would not tell

    @property
    def qualified_name(self) -> str:
        """A name that no other package has: conda's tzdata and PyPI's are different things."""
        return f"conda-forge::{self.name}" if self.kind == "conda" else self.name

    @property
    def requirement(self) -> str:
        """As pip and uv read it, or for a conda package as conda does."""
        if self.kind != "conda":
            return f"{self.name}=={self.version} --hash=sha256:{self.sha256}"
        stem = self.filename.removesuffix(".conda").removesuffix(".tar.bz2")
        return f"{self.name}={self.version}={stem.rpartition('-')[2]}"


@dataclass(frozen=True)
class Cost:
    download: int
    occupy: int

    @classmethod
    def of(cls, files: Iterable[LockedFile]) -> Cost:
        distinct = set(files)
        return cls(
            sum(file.size for file in distinct),
            int(sum(file.size * _growth(file) for file in distinct)),
        )


def _growth(file: LockedFile) -> float:
    """Bytes on disk for each byte downloaded, bytecode included: TensorFlow is 2.4 to 3.3."""
    if file.name.startswith("nvidia-"):
        return 2.0
    return 4.0 if file.kind == "conda" else 3.0


@dataclass(frozen=True)
class Part:
    """Conda packages that are installed once, for all the environments that use them."""

    key: str
    label: str
    files: tuple[LockedFile, ...]

    @classmethod
    def python(cls, files: Sequence[LockedFile]) -> Part:
        version = next(file.version for file in files if file.name == "python")
        key = digest([file.sha256 for file in files])
        return cls(f"python-{key}", f"Python {version}", tuple(files))

    @classmethod
    def cuda(cls, file: LockedFile) -> Part:
        return cls(f"cuda-{file.sha256[:16]}", f"{file.name} {file.version}", (file,))


@dataclass(frozen=True, order=True)
class Source:
    """A package that no index serves: a folder, a git commit or an archive's address."""

    name: str
    version: str
    location: str
    editable: bool = False

    @property
    def requirement(self) -> str:
        return f"-e {self.location}" if self.editable else f"{self.name} @ {self.location}"


@dataclass(frozen=True)
class CudaGroup:
    """The files that only a GPU needs."""

    cuda: str
    cudnn: str
    files: tuple[LockedFile, ...]
    minimum_driver: str | None = None


@dataclass(frozen=True)
class Lock:
    name: str
    framework: str | None
    version: str | None
    python: str
    interpreter: tuple[LockedFile, ...] = ()
    packages: tuple[LockedFile, ...] = ()
    sources: tuple[Source, ...] = ()
    gpu: CudaGroup | None = None
    driver: str | None = None
    variables: Pairs = ()
    # With `existing`, the packages above are laid over what that environment has `installed`.
    existing: Existing | None = None
    installed: Pairs = ()
    pushed: Pairs = ()  # images in a registry, by the identity that they were built for
    # Values that a pin holds already, or that --keep-env names. A pin may hold them as they are.
    kept_variables: Pairs = field(default=(), compare=False)

    @property
    def image(self) -> str | None:
        """The image that it stands on, which envmatrix did not build."""
        return self.existing.image if self.existing else None

    @property
    def private_variables(self) -> tuple[str, ...]:
        """The variables of which a pin holds only the name."""
        return tuple(
            name
            for name, value in self.variables
            if is_private(name, value) and (name, value) not in self.kept_variables
        )

    def files(self, device: Device) -> tuple[LockedFile, ...]:
        """Everything to install for a device, but the interpreter."""
        chosen = {file.qualified_name: file for file in self.packages}
        if device == "gpu" and self.gpu:
            chosen |= {file.qualified_name: file for file in self.gpu.files}
        return tuple(sorted(chosen.values()))

    def has_cuda_files(self, device: Device) -> bool:
        """Whether the environment for a device has files that only a GPU needs."""
        return self.files(device) != self.files("cpu")

    def key(self, device: Device) -> str:
        """The identity of the environment: the files installed, and nothing else."""
        hashes = [file.sha256 for file in (*self.interpreter, *self.files(device))]
        sources = [(source.location, source.version) for source in self.sources]
        base = self.existing and (self.image or self.existing.python, self.python)
        return f"env-{digest(hashes, sources, base)}"

    def identity(self, device: Device) -> str:
        """What a measurement is of: the environment, and the variables set in it."""
        return digest(self.key(device), self.installed, self.variables)

    def parts(self, device: Device) -> tuple[Part, ...]:
        """The shared Python, and then the shared CUDA packages."""
        cuda = [Part.cuda(file) for file in self.files(device) if file.kind == "conda"]
        return (Part.python(self.interpreter), *cuda) if self.interpreter else ()

    @property
    def versions(self) -> dict[str, str]:
        locked: tuple[LockedFile | Source, ...] = (*self.packages, *self.sources)
        return dict(self.installed) | {package.name: package.version for package in locked}

    @property
    def summary(self) -> StackSummary:
        return StackSummary(
            self.name,
            self.framework,
            self.version,
            self.python,
            (self.gpu and self.gpu.cuda) or None,
            (self.gpu and self.gpu.cudnn) or None,
            self.driver,
            tuple(sorted(self.versions.items())),
            self.variables,
        )


@dataclass(frozen=True)
class Environment:
    """A lock, built for a device: all that a node needs to start a process in it."""

    python: str
    device: Device
    cuda_cache: str
    managed: bool  # false for an existing environment
    cuda: str | None = None  # a folder laid out like a CUDA toolkit
    overlay: str | None = None  # packages laid over an existing environment
    variables: Pairs = ()
    container: Container | None = None  # then `python` and `cuda` are paths inside it
