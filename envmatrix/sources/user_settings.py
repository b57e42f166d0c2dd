"""Reading the package indexes from the user's own uv and pip settings."""

from __future__ import annotations

import configparser
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tomli

from envmatrix.errors import BadInput
from envmatrix.model.secrets import redact
from envmatrix.sources.connection import DEFAULT_TIMEOUT, ConnectionSettings, Proxies
from envmatrix.sources.settings import IndexEntry, IndexSettings
from envmatrix.sources.urls import local_path, with_scheme

_PIP_CONNECTION = ("cert", "client-cert", "proxy", "trusted-host")
_UV_LISTS = ("index", "extra-index-url", "find-links", "allow-insecure-host", "no-proxy")
_UV_TEXTS = ("index-url", "index-strategy", "keyring-provider", "http-proxy", "https-proxy")


def package_indexes() -> IndexSettings:
    """The indexes that the user has set. If uv has a default index, pip's are not used."""
    uv = _uv_settings()
    pip = _pip_settings()
    default, extra = _uv_indexes(uv)
    if default:
        pip = {key: value for key, value in pip.items() if key in _PIP_CONNECTION}
    elif "index-url" in pip:
        default = _entry(pip["index-url"])
    from_pip = [_entry(url) for url in pip.get("extra-index-url", "").split()]
    # pip takes the best version from any index, and uv the first index that has the name.
    usual_strategy = "unsafe-best-match" if from_pip else "first-index"
    return IndexSettings(
        default=default,
        extra=_distinct([*extra, *from_pip], default),
        find_links=_find_links(uv, pip),
        no_index=bool(uv.get("no-index")) or _is_on(pip.get("no-index", "")),
        strategy=os.environ.get("UV_INDEX_STRATEGY") or uv.get("index-strategy") or usual_strategy,
        keyring=os.environ.get("UV_KEYRING_PROVIDER") or uv.get("keyring-provider", ""),
        is_offline=_is_on(os.environ.get("UV_OFFLINE", "")),
        connection=_connection(uv, pip),
    )


def config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _find_links(uv: dict[str, Any], pip: dict[str, str]) -> tuple[IndexEntry, ...]:
    from_variable = [link for link in os.environ.get("UV_FIND_LINKS", "").split(",") if link]
    entries = []
    for link in (*from_variable, *uv.get("find-links", ()), *pip.get("find-links", "").split()):
        path = local_path(link)
        # pip passes over a folder that does not exist, and uv stops at it.
        if path is None or path.exists():
            entries.append(IndexEntry(_absolute(link), is_flat=True))
    return tuple(entries)


def _is_on(value: str) -> bool:
    return value.lower() in ("1", "true", "yes", "on")


def _absolute(url: str, folder: Path = Path()) -> str:
    """An address as it is, or a path as a `file:` address, since uv runs in another folder."""
    try:
        parts = urlsplit(url)
        _ = parts.port  # raises if it is no number
    except ValueError:
        raise BadInput(
            f"{redact(url)} in your pip or uv settings is not an address",
            "in a password, write characters such as / and # with percent signs",
        ) from None
    return url if parts.scheme else (folder / Path(url).expanduser()).absolute().as_uri()


def _entry(text: str) -> IndexEntry:
    """An index from an address, or from uv's `name=address`."""
    if named := re.fullmatch(r"([\w.-]+)=(.*)", text, re.S):
        return IndexEntry(_absolute(named[2]), named[1])
    return IndexEntry(_absolute(text))


def _distinct(extra: Iterable[IndexEntry], default: IndexEntry | None) -> tuple[IndexEntry, ...]:
    """As in uv, the first index of a name hides the others of that name."""
    found: dict[str, IndexEntry] = {}
    for entry in extra:
        if not (default and entry.name and entry.name == default.name):
            found.setdefault(entry.name or entry.url, entry)
    return tuple(found.values())


def _connection(uv: dict[str, Any], pip: dict[str, str]) -> ConnectionSettings:
    bundles = (pip.get("cert"), *map(os.environ.get, ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")))
    client = os.environ.get("SSL_CLIENT_CERT") or pip.get("client-cert")
    return ConnectionSettings(
        authorities=tuple(Path(path).expanduser().absolute() for path in bundles if path),
        client_certificate=Path(client).expanduser().absolute() if client else None,
        insecure_hosts=(
            *os.environ.get("UV_INSECURE_HOST", "").split(),
            *uv.get("allow-insecure-host", ()),
            *pip.get("trusted-host", "").split(),
        ),
        proxies=_proxies(uv, pip),
        timeout=_timeout(),
    )


def _proxies(uv: dict[str, Any], pip: dict[str, str]) -> Proxies:
    usual = Proxies.from_environment()
    if proxy := with_scheme(pip.get("proxy", "")):
        usual = Proxies(http=proxy, https=proxy)  # pip uses it for every host, despite NO_PROXY
    return Proxies(
        http=with_scheme(uv.get("http-proxy") or usual.http),
        https=with_scheme(uv.get("https-proxy") or usual.https),
        bypass=",".join(uv.get("no-proxy", ())) or usual.bypass,
    )


def _timeout() -> float:
    text = os.environ.get("UV_HTTP_TIMEOUT")
    if not text:
        return DEFAULT_TIMEOUT
    if not text.isdecimal() or int(text) == 0:
        raise BadInput(f"UV_HTTP_TIMEOUT is {text!r}", "set it to a whole number of seconds")
    return float(text)


def _readable(*candidates: str | Path | None) -> list[Path]:
    return [Path(path) for path in candidates if path and os.access(path, os.R_OK)]


def _pip_settings() -> dict[str, str]:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    standard: tuple[str | Path, ...] = (
        *(Path(folder, "pip/pip.conf") for folder in shared),
        "/etc/pip.conf",
        Path.home() / ".pip/pip.conf",
        config_home() / "pip/pip.conf",
        Path(sys.prefix, "pip.conf"),
    )
    parser = configparser.RawConfigParser()
    paths = [] if chosen == os.devnull else _readable(*standard, chosen)
    for path in paths:
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            raise BadInput(f"cannot read your pip settings in {path}") from None
    found: list[tuple[str, str]] = []
    for section in ("global", "install"):
        if section in parser:
            found += parser[section].items()
    for name, value in os.environ.items():
        if name.startswith("PIP_"):
            found.append((name.removeprefix("PIP_"), value))
    return {key.lower().replace("_", "-"): value for key, value in found if value}


def _uv_settings() -> dict[str, Any]:
    """uv's files, merged as uv does: a nearer file's values win, and its lists come first."""
    chosen = os.environ.get("UV_CONFIG_FILE")
    standard = ("/etc/uv/uv.toml", config_home() / "uv/uv.toml", "uv.toml")
    found: dict[str, Any] = {}
    paths = _readable(chosen) if chosen else _readable(*standard)
    for path in paths:
        try:
            data = _read_uv_file(path)
        except (OSError, ValueError, TypeError, KeyError):
            raise BadInput(f"cannot read your uv settings in {path}") from None
        lists = {key: [*data[key], *found.get(key, ())] for key in _UV_LISTS}
        found |= data | lists
    return found


def _read_uv_file(path: Path) -> dict[str, Any]:
    """One file's settings, with every list present and every path absolute."""
    document = tomli.loads(path.read_text(encoding="utf-8-sig"))
    data: dict[str, Any] = {key: [] for key in _UV_LISTS} | document | document.get("pip", {})
    if not all(isinstance(data[key], list) for key in _UV_LISTS):
        raise TypeError
    texts = [data.get(key, "") for key in _UV_TEXTS]
    texts += [text for key in _UV_LISTS if key != "index" for text in data[key]]
    texts += [table["url"] for table in data["index"]]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError
    for key in ("extra-index-url", "find-links"):
        data[key] = [_absolute(url, path.parent) for url in data[key]]
    if "index-url" in data:
        data["index-url"] = _absolute(data["index-url"], path.parent)
    data["index"] = [
        (_from_table(table, path.parent), bool(table.get("default")))
        for table in data["index"]
        if not table.get("explicit")
    ]
    return data


def _from_table(table: dict[str, Any], folder: Path) -> IndexEntry:
    return IndexEntry(
        _absolute(table["url"], folder),
        name=str(table.get("name", "")),
        is_flat=table.get("format") == "flat",
        ignored_statuses=tuple(map(int, table.get("ignore-error-codes", ()))),
        authenticate=str(table.get("authenticate", "auto")),
    )


def _uv_indexes(uv: dict[str, Any]) -> tuple[IndexEntry | None, list[IndexEntry]]:
    """The default index, if uv's settings have one, and the extra ones."""
    tables = uv.get("index", ())
    named = map(os.environ.get, ("UV_DEFAULT_INDEX", "UV_INDEX_URL"))
    defaults = [_entry(text) for text in named if text]
    defaults += (entry for entry, is_default in tables if is_default)
    if "index-url" in uv:
        defaults.append(IndexEntry(uv["index-url"]))
    listed = (os.environ.get(name, "") for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL"))
    extra = [_entry(text) for texts in listed for text in texts.split()]
    extra += (entry for entry, is_default in tables if not is_default)
    extra += map(IndexEntry, uv.get("extra-index-url", ()))
    default = defaults[0] if defaults else None
    return default, extra
