"""A listing: what pip or conda once said that an environment held."""

from __future__ import annotations

import datetime
from dataclasses import KW_ONLY, dataclass, field

from envmatrix.model.pin import Pinned
from envmatrix.model.stack import Pairs, StackSummary


@dataclass(frozen=True, kw_only=True)
class CondaDetails:
    """The details tell which file a conda package is. What the listing does not say is empty."""

    name: str  # as conda spells it, such as _openmp_mutex
    version: str = ""  # this and the build as written; in a spec they may be partial
    build: str = ""
    channel: str = ""  # its name, such as conda-forge or pkgs/main
    channel_address: str = ""  # without credentials; it is never stored
    subdir: str = ""  # such as linux-64 or noarch
    file_name: str = ""
    sha256: str = ""
    md5: str = ""
    spec: str = ""  # for a solver, as in `numpy>=1.20`; without its channel


@dataclass(frozen=True)
class Entry:
    """An entry is one package of a listing, as it is written there."""

    name: str  # canonical
    version: str | None = None
    _: KW_ONLY
    bounds: str = ""  # a range, where the version is not exact
    extras: tuple[str, ...] = ()
    marker: str = ""
    location: str | None = None  # an address or a path
    editable: bool = False
    hashes: tuple[str, ...] = ()
    is_conda: bool = False
    build: str = ""
    # For a conda package, what its installed files say: a project on PyPI, or "" for none.
    project: str | None = None
    conda: CondaDetails | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"{self.name} {self.version or self.bounds}".strip()


@dataclass(frozen=True)
class Listing:
    """A listing is the packages that a file or an environment names, in whichever format."""

    shape: str  # the name of its format, as `import` shows it
    entries: tuple[Entry, ...]
    _: KW_ONLY
    notes: tuple[str, ...] = ()
    python: str | None = None  # one that its text mentions
    requires_python: str = ""
    components: Pairs = ()  # the python, cuda and cudnn that it states apart from its packages
    date: datetime.date | None = None
    is_installed: bool = False  # read from an environment, so the user has vetted its addresses
    channels: tuple[str, ...] = ()  # conda's, by name and in the order written
    channel_addresses: tuple[tuple[str, str], ...] = ()  # of those that it gives by an address
    keeps_conda: bool = False  # --conda was given, or its format means that, as pixi.lock does


@dataclass(frozen=True, kw_only=True)
class Revision:
    """A revision is one change that conda made to an environment."""

    number: int
    date: datetime.date | None
    command: str
    added: tuple[Entry, ...]
    removed: tuple[Entry, ...]


@dataclass(frozen=True)
class History:
    """The result of `import --revisions`."""

    label: str
    revisions: tuple[Revision, ...]
    stacks: tuple[StackSummary, ...]  # one for each
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Imported:
    """The result of `import`."""

    stack: StackSummary  # as the file gives it
    shape: str
    entries: int
    likely: StackSummary  # with what the file leaves open filled in
    date: datetime.date | None
    notes: tuple[str, ...]
    pinned: Pinned | None = None
