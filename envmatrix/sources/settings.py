"""The package indexes that are to be used, and how to reach them."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from envmatrix.sources.connection import ConnectionSettings
from envmatrix.sources.urls import local_path, without_credentials


@dataclass(frozen=True)
class IndexEntry:
    """An entry is one place that lists packages. Its address may hold credentials."""

    url: str = field(repr=False)
    name: str = ""  # uv finds credentials in variables that are named after it
    is_flat: bool = False  # one page or folder for all projects
    ignored_statuses: tuple[int, ...] = ()  # beside 404, these mean that it lacks a project
    authenticate: str = "auto"
    is_undated: bool = False  # uv is not to hold it to a stack's date

    @property
    def address(self) -> str:
        return without_credentials(self.url).rstrip("/")

    @property
    def variable_prefix(self) -> str:
        """What the names of the variables with its credentials start with."""
        return f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', self.name.upper())}"

    @property
    def login(self) -> tuple[str, str]:
        """The user and the password, either of which may be empty."""
        parts = urlsplit(self.url)
        prefix = self.variable_prefix
        user = unquote(parts.username or "") or os.environ.get(f"{prefix}_USERNAME", "")
        password = unquote(parts.password or "") or os.environ.get(f"{prefix}_PASSWORD", "")
        return user, password


@dataclass(frozen=True, kw_only=True)
class IndexSettings:
    """These settings say which indexes are searched, in what way, and over what connection."""

    default: IndexEntry | None = None  # None for PyPI
    extra: tuple[IndexEntry, ...] = ()  # searched in this order, before the default
    find_links: tuple[IndexEntry, ...] = ()
    no_index: bool = False
    strategy: str = "first-index"
    keyring: str = ""
    is_offline: bool = False  # uv is to answer from its cache
    connection: ConnectionSettings = field(default_factory=ConnectionSettings)

    @property
    def may_pass_over(self) -> bool:
        """Whether there is an index that we could do without, and that could be down."""
        if self.is_offline:
            return False
        has_remote_links = any(local_path(link.url) is None for link in self.find_links)
        return has_remote_links or (bool(self.extra) and not self.no_index)


def only(folder: Path) -> IndexSettings:
    """No index, but the files in a folder."""
    return IndexSettings(find_links=(IndexEntry(folder.as_uri(), is_flat=True),), no_index=True)
