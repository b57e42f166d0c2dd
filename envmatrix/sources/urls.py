"""The addresses of indexes, channels and proxies."""

from __future__ import annotations

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from envmatrix.model.secrets import redact


def local_path(url: str) -> Path | None:
    """The place on this machine that a path or a `file:` address names."""
    parts = urlsplit(url)
    if parts.scheme == "file":
        return Path(unquote(parts.path))
    return None if parts.scheme else Path(url).expanduser().absolute()


def without_credentials(url: str) -> str:
    return re.sub(r"^(\w+://)[^/]*@", r"\1", url)


def shown(url: str) -> str:
    """An address as a message may have it."""
    return redact(without_credentials(url).partition("?")[0])


def with_scheme(proxy: str) -> str:
    """pip and conda allow a proxy to be written as `host:port`."""
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"
