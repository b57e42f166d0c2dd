"""Which registry this user has: from the variables, or from what `registry login` saved."""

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
from envmatrix.store import records
from envmatrix.store.home import Home

if TYPE_CHECKING:
    from envmatrix.registry.base import Registry


@dataclass(frozen=True)
class RegistryConnection:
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
        return RegistryRules(
            FolderStorage(root), FileStore(root / "files"), Caller(machine.user(), "admin")
        )


def connection(address: str, token: str | None) -> RegistryConnection:
    address, token = address.strip(), (token or "").strip() or None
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
    try:
        parts = urlsplit(address)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or re.search(r"[@?#\s]", address):
        raise BadInput(
            "the registry's address cannot be used",
            "write it like https://registry.example.org, with no token in it, or name a folder",
        )
    return RegistryConnection(address.rstrip("/"), token)


def configured(home: Home) -> RegistryConnection | None:
    """A saved token goes only to the registry that it was saved for."""
    saved = records.read(home.login) or {"address": None, "tokens": {}}
    if not (address := os.environ.get("ENVMATRIX_REGISTRY") or saved["address"]):
        return None
    address = connection(address, None).address
    return connection(address, os.environ.get("ENVMATRIX_TOKEN") or saved["tokens"].get(address))


def required(home: Home) -> RegistryConnection:
    if found := configured(home):
        return found
    raise BadInput(
        "no registry is set",
        "run `envmatrix registry login URL`, or set ENVMATRIX_REGISTRY to a URL or a shared folder",
    )


def save(home: Home, chosen: RegistryConnection) -> None:
    tokens = (records.read(home.login) or {}).get("tokens", {}) | {chosen.address: chosen.token}
    with records.replacing(home.login) as draft:
        draft.touch(0o600)
        draft.write_text(json.dumps({"format": 1, "address": chosen.address, "tokens": tokens}))
