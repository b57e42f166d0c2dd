"""A stack: what the user asks for."""

from __future__ import annotations

import datetime
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from envmatrix.model.secrets import shown_value

Pairs = tuple[tuple[str, str], ...]

NIGHTLY = "nightly"
LATEST = "latest"  # in place of an override's version
REGISTRY = "registry:"
EMPTY = "(empty)"  # shown for a variable that is set to nothing
PREFIXES = {"tensorflow": "tf", "torch": "torch", "jax": "jax"}
"""The frameworks. An environment that has several counts as the first of them."""


@dataclass(frozen=True)
class Dependencies:
    """The user's own packages, which join any stack."""

    requirements: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    editables: tuple[str, ...] = ()  # absolute folders
    conda: tuple[str, ...] = ()  # each with its channel, as in conda-forge::ffmpeg=6.1

    def __add__(self, other: Dependencies) -> Dependencies:
        def without_repeats(texts: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(texts))

        return Dependencies(
            without_repeats(self.requirements + other.requirements),
            without_repeats(self.constraints + other.constraints),
            without_repeats(self.editables + other.editables),
            without_repeats(self.conda + other.conda),
        )

    def __bool__(self) -> bool:
        return bool(self.requirements or self.editables or self.conda)


@dataclass(frozen=True)
class Existing:
    """An environment on this host that envmatrix did not build, and never changes."""

    label: str  # `current`, or the folder as typed
    python: str  # its interpreter


@dataclass(frozen=True)
class ForeignImage:
    """An image that envmatrix did not build, and never changes."""

    label: str  # as typed
    reference: str  # in a lock, by its digest
    python: str = ""  # its interpreter, once the image has been inspected


@dataclass(frozen=True)
class Saved:
    """A file that describes an environment: a pin, or a listing."""

    label: str  # as typed
    path: str
    revision: int | None = None  # in a conda environment's history
    groups: tuple[str, ...] = ()  # of a project's file, as in uv.lock[gpu]

    @property
    def is_pulled(self) -> bool:
        """Whether the file is our own copy of a version in the registry."""
        return self.label.startswith(REGISTRY)

    @property
    def folder(self) -> Path:
        """Where the paths in it start from."""
        return Path.cwd() if self.is_pulled else Path(self.path).absolute().parent


@dataclass(frozen=True)
class Stack:
    """A stack is what the user asks for: a framework, Python, CUDA, packages and variables.

    Versions are as typed and may be partial. None leaves the choice to the catalogue.
    """

    framework: str | None = None
    version: str | None = None
    _: KW_ONLY
    date: datetime.date | None = None
    python: str | None = None
    cuda: str | None = None
    cudnn: str | None = None
    driver: str | None = None
    overrides: Pairs = ()
    variables: Pairs = ()
    dependencies: Dependencies = field(default_factory=Dependencies)
    existing: Existing | ForeignImage | None = None
    saved: Saved | None = None
    keeps_conda: bool = False  # its origin's conda packages are locked, and not turned into wheels

    @property
    def origin(self) -> Existing | ForeignImage | Saved | None:
        """The environment or file that it stands on. Then only its lock tells its release."""
        return self.existing or self.saved

    @property
    def name(self) -> str:
        """The name that parses back to this stack, but for the user's own dependencies."""
        python = self.python
        if self.origin:
            head = self.origin.label
        elif self.framework:
            separator = "-" if self.version == NIGHTLY else ""
            head = f"{PREFIXES[self.framework]}{separator}{self.version}"
        else:
            head = f"py{python}"
            python = None
        if self.date:
            head += f"@{self.date}"
        settings = [
            ("python", python),
            ("cuda", self.cuda),
            ("cudnn", self.cudnn),
            ("driver", self.driver),
            *self.overrides,
            *((variable_key(key), shown_value(key, value)) for key, value in self.variables),
        ]
        return ",".join([head, *(f"{key}={value}" for key, value in settings if value is not None)])


def looks_like_variable(key: str) -> bool:
    """TF_USE_LEGACY_KERAS is a variable, and KERAS or ml_dtypes a package."""
    return key.isupper() and "_" in key


def variable_key(variable: str) -> str:
    return variable if looks_like_variable(variable) else f"env.{variable}"


@dataclass(frozen=True, kw_only=True)
class Release:
    """One release of a framework."""

    framework: str
    distribution: str  # its name on the package index
    version: str
    date: datetime.date | None
    pythons: tuple[str, ...]
    cuda: str | None = None  # None outside the catalogue: its own metadata says
    cudnn: str | None = None
    cuda_wheels: Pairs = ()  # beyond the toolkit's own
    binaries_from: str | None = None  # another release, if it has no binaries of its own
    constraints: tuple[str, ...] = ()  # keep out what broke it within days of its release
    companions: Pairs = ()
    quirks: tuple[str, ...] = ()


@dataclass(frozen=True, order=True)
class CondaBuild:
    """A conda package as it appears in results. What is not known is empty."""

    name: str
    version: str
    build: str


@dataclass(frozen=True)
class StackSummary:
    """A stack as it appears in results. What is not known is None."""

    name: str
    framework: str | None
    version: str | None
    _: KW_ONLY
    python: str | None = None
    cuda: str | None = None
    cudnn: str | None = None
    driver: str | None = None
    packages: Pairs = ()  # a version that is not known is empty
    variables: Pairs = ()
    conda_packages: tuple[CondaBuild, ...] = ()  # what they install is not among the `packages`
    checksum: str | None = None  # its lock's; none if its files are not known

    def version_of(self, component: str) -> str | None:
        """The version of a package, or of `cuda` or `cudnn`. None if it is absent."""
        return (dict(self.packages) | {"cuda": self.cuda, "cudnn": self.cudnn}).get(component)
