"""Which registry this user has: from the variables, or from what `registry login` saved.

The login file, which only its owner can read:

    {"format": 1, "address": the last login's, "tokens": {address: token or null}}
"""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from envmatrix.errors import BadInput
from envmatrix.host import machine
from envmatrix.model.progress import Progress
from envmatrix.store import atomic, records
from envmatrix.store.home import Home

if TYPE_CHECKING:
    from envmatrix.registry.base import Registry


@dataclass(frozen=True)
class RegistryConnection:
    """A connection says where a registry is, and holds the token for it."""

    address: str  # a URL, or a folder
    token: str | None = field(default=None, repr=False)

    @property
    def is_server(self) -> bool:
        return not self.address.startswith("/")

    def open(self, progress: Progress) -> Registry:
        if self.is_server:
            from envmatrix.registry.client import RegistryClient

            return RegistryClient(self.address, self.token, progress)
        from envmatrix.model.registry import Caller
        from envmatrix.registry.files import FileStore
        from envmatrix.registry.folder import FolderStorage
        from envmatrix.registry.rules import RegistryRules

        root = Path(self.address)
        # A folder has no roles: its permissions decide what a user may do.
        return RegistryRules(
            FolderStorage(root), FileStore(root / "files"), Caller(machine.user(), "admin")
        )


def connection(address: str, token: str | None) -> RegistryConnection:
    """Check an address and a token as a user typed them."""
    address = address.strip()
    token = (token or "").strip() or None
    if token and not re.fullmatch(r"[!-~]+", token):
        raise BadInput(
            "the token has spaces or other characters that no token has", "paste it again"
        )
    if re.fullmatch(r"[\w.-]+:\d+/?", address):
        raise BadInput(f"{address} is no whole address", "put https:// or http:// before it")
    if "://" not in address or address.startswith("file://"):
        return RegistryConnection(
            str(Path(address.removeprefix("file://")).expanduser().absolute())
        )
    if not _is_plain_url(address):
        raise BadInput(
            "the registry's address cannot be used",
            "write it like https://registry.example.org, with no token in it, or name a folder",
        )
    return RegistryConnection(address.rstrip("/"), token)


def _is_plain_url(address: str) -> bool:
    """Whether it is an HTTP address with no credentials, query or fragment."""
    if re.search(r"[@?#\s]", address):
        return False
    try:
        parts = urlsplit(address)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def configured(home: Home) -> RegistryConnection | None:
    """The user's registry, if any. A saved token goes only to the address it was saved for."""
    login = _read_login(home)
    address = os.environ.get("ENVMATRIX_REGISTRY") or login.address
    if not address:
        return None
    address = connection(address, None).address
    return connection(address, os.environ.get("ENVMATRIX_TOKEN") or login.tokens.get(address))


def required(home: Home) -> RegistryConnection:
    if found := configured(home):
        return found
    raise BadInput(
        "no registry is set",
        "run `envmatrix registry login URL`, or set ENVMATRIX_REGISTRY to a URL or a shared folder",
    )


def save(home: Home, chosen: RegistryConnection) -> None:
    """Make this the user's registry. The tokens for other registries are kept."""
    tokens = _read_login(home).tokens | {chosen.address: chosen.token}
    stored = {"format": records.FORMAT, "address": chosen.address, "tokens": tokens}
    with atomic.replacing(home.login) as draft:
        draft.touch(0o600)
        draft.write_text(json.dumps(stored))


@dataclass(frozen=True)
class _SavedLogin:
    """What the login file holds. `save` and `_read_login` name its keys."""

    address: str | None
    tokens: dict[str, str | None] = field(repr=False)


def _read_login(home: Home) -> _SavedLogin:
    stored = records.read(home.login) or {}
    return _SavedLogin(stored.get("address"), stored.get("tokens", {}))
