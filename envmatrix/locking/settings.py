"""Package indexes, read from the user's own uv, pip and conda settings."""

from __future__ import annotations

import configparser
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import tomli
import yaml

from envmatrix.errors import BadInput


@dataclass(frozen=True)
class Indexes:
    """Addresses may hold credentials: they go to subprocesses by variable, never by argument."""

    default: str | None  # None for PyPI
    extra: tuple[str, ...]  # each an address or, for uv's credentials, `name=address`
    find_links: tuple[str, ...]
    no_index: bool
    strategy: str
    certificate: str | None
    insecure_hosts: tuple[str, ...]


def package_indexes() -> Indexes:
    uv, pip = _uv_settings(), _pip_settings()
    default = uv.get("default") or pip.get("index-url")
    if uv.get("default"):
        pip = {key: value for key, value in pip.items() if key in ("cert", "trusted-host")}
    extra = pip.get("extra-index-url", "").split()
    return Indexes(
        default=default,
        extra=(*uv["extra"], *extra),
        find_links=(*uv["find-links"], *pip.get("find-links", "").split()),
        no_index=bool(uv.get("no-index"))
        or pip.get("no-index", "").lower() in ("1", "true", "yes"),
        # pip takes the best version from any index, and uv the first index that has the name.
        strategy=uv.get("index-strategy") or ("unsafe-best-match" if extra else "first-index"),
        certificate=os.environ.get("SSL_CERT_FILE") or pip.get("cert"),
        insecure_hosts=(*uv.get("allow-insecure-host", ()), *pip.get("trusted-host", "").split()),
    )


def only(folder: Path) -> Indexes:
    """No index, but the files in a folder."""
    return Indexes(None, (), (folder.as_uri(),), True, "first-index", None, ())


def local_path(url: str) -> Path | None:
    parts = urlsplit(url)
    if parts.scheme == "file":
        return Path(unquote(parts.path))
    return None if parts.scheme else Path(url).expanduser().absolute()


def conda_channel() -> str:
    """conda-forge, or the user's mirror of it."""
    settings = _conda_settings()
    listed = [
        *settings.get("mirrored_channels", {}).get("conda-forge", ()),
        *(f"{base.rstrip('/')}/conda-forge" for base in _custom_bases(settings)),
        *(c for c in settings.get("channels") or () if c.rstrip("/").endswith("/conda-forge")),
    ]
    return os.path.expandvars(next(iter(listed), "conda-forge"))


def _custom_bases(settings: dict[str, Any]) -> list[str]:
    bases = (
        os.environ.get("CONDA_CHANNEL_ALIAS"),
        (settings.get("custom_channels") or {}).get("conda-forge"),
        settings.get("channel_alias"),
    )
    return [base for base in bases if base]


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _files(*candidates: str | Path | None) -> list[Path]:
    return [Path(path) for path in candidates if path and os.access(path, os.R_OK)]


def _pip_settings() -> dict[str, str]:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    standard = (
        "/etc/xdg/pip/pip.conf",
        "/etc/pip.conf",
        Path.home() / ".pip/pip.conf",
        _config_home() / "pip/pip.conf",
        Path(sys.prefix, "pip.conf"),
    )
    parser = configparser.RawConfigParser()
    for path in [] if chosen == os.devnull else _files(*standard, chosen):
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            raise BadInput(f"cannot read your pip settings in {path}") from None
    found = [
        item for name in ("global", "install") if name in parser for item in parser[name].items()
    ]
    found += [(key[4:], value) for key, value in os.environ.items() if key.startswith("PIP_")]
    return {key.lower().replace("_", "-"): value for key, value in found if value}


def _uv_settings() -> dict[str, Any]:
    chosen = os.environ.get("UV_CONFIG_FILE")
    standard = ("/etc/uv/uv.toml", _config_home() / "uv/uv.toml", "uv.toml")
    found: dict[str, Any] = {}
    for path in _files(chosen) if chosen else _files(*standard):
        try:
            data = tomli.loads(path.read_text(encoding="utf-8-sig"))
        except ValueError:
            raise BadInput(f"cannot read your uv settings in {path}") from None
        found |= data | data.get("pip", {})
    environ = {key: os.environ.get(f"UV_{key.upper()}", "") for key in _UV_VARIABLES}
    tables = [index for index in found.get("index", ()) if not index.get("explicit")]
    defaults = [
        environ["default_index"],
        environ["index_url"],
        *(_named(index) for index in tables if index.get("default")),
        found.get("index-url"),
    ]
    return found | {
        "default": next(filter(None, defaults), None),
        "extra": [
            *environ["index"].split(),
            *environ["extra_index_url"].split(),
            *(_named(index) for index in tables if not index.get("default")),
            *found.get("extra-index-url", ()),
        ],
        "find-links": [
            *filter(None, environ["find_links"].split(",")),
            *found.get("find-links", ()),
        ],
        "index-strategy": environ["index_strategy"] or found.get("index-strategy"),
    }


_UV_VARIABLES = (
    "default_index",
    "index_url",
    "index",
    "extra_index_url",
    "find_links",
    "index_strategy",
)


def _named(index: dict[str, str]) -> str:
    return f"{index['name']}={index['url']}" if "name" in index else index["url"]


def _conda_settings() -> dict[str, Any]:
    found: dict[str, Any] = {}
    for path in _files(
        "/etc/conda/.condarc",
        _config_home() / "conda/.condarc",
        Path.home() / ".conda/.condarc",
        Path.home() / ".condarc",
        Path.home() / ".mambarc",
        os.environ.get("CONDARC"),
    ):
        try:
            found |= yaml.safe_load(path.read_bytes()) or {}
        except (yaml.YAMLError, TypeError, ValueError):
            raise BadInput(f"cannot read your conda settings in {path}") from None
    return found
