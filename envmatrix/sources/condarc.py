"""Where conda-forge is for this user, read from their conda and mamba settings."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from envmatrix.errors import BadInput
from envmatrix.model.secrets import redact
from envmatrix.sources.connection import ConnectionSettings, Proxies
from envmatrix.sources.settings import IndexSettings, config_home, with_scheme, without_credentials
from envmatrix.stacks.text_files import read_text

PUBLIC = "conda-forge"

_KINDS: dict[str, type] = {
    "channels": list,
    "default_channels": list,
    "custom_channels": dict,
    "custom_multichannels": dict,
    "mirrored_channels": dict,
    "proxy_servers": dict,
    "channel_alias": str,
    "ssl_verify": str,
    "client_ssl_cert": str,
    "client_ssl_cert_key": str,
}
_ALIASES = {
    "channel": "channels",
    "verify_ssl": "ssl_verify",
    "client_cert": "client_ssl_cert",
    "client_cert_key": "client_ssl_cert_key",
}
_FINAL = re.compile(r"^(\w+):.*#!final\s*$", re.M)
_NAMED_AFTER_IT = re.compile(r"conda[-_]?forge", re.I)
_MIRROR_NAME = re.compile(r"conda[-_]?forge([-_](remote|mirror|proxy|cache|virtual|group))*", re.I)
_HOW_TO_NAME = "to use a mirror, list its address under mirrored_channels: conda-forge: in .condarc"


@dataclass(frozen=True)
class Channel:
    location: str  # an address, which may hold credentials, or `PUBLIC`
    connection: ConnectionSettings
    notice: str | None = None  # what the user should know about this choice

    @property
    def url(self) -> str:
        return _public_url() if self.location == PUBLIC else self.location


def conda_forge(indexes: IndexSettings) -> Channel:
    """conda-forge, or the user's mirror. What conda's settings leave open is as for `indexes`."""
    settings = _merged()
    location, notice = _choose(settings)
    return Channel(location, _connection(settings, indexes, location), notice)


def _choose(settings: dict[str, Any]) -> tuple[str, str | None]:
    """The channel's location, and a notice if it is a guess."""
    listed = [*settings["channels"], *settings["default_channels"]]
    addresses = [address for name in listed if (address := _address(name, settings))]
    declared = [
        *settings["mirrored_channels"].get(PUBLIC, ()),
        *settings["custom_multichannels"].get(PUBLIC, ()),
    ]
    mirrors = [address for name in declared if (address := _address(name, settings))]
    by_name = _address(PUBLIC, settings)
    is_listed = any(_last_part(name) == PUBLIC for name in (*listed, *declared))
    # Miniforge's own file has the public server as the first mirror, which must not hide the lab's.
    if mirrors and not _is_public(mirrors[0]):
        return mirrors[0], None
    if by_name and (PUBLIC in listed or PUBLIC in settings["custom_channels"]):
        return by_name, None
    for address in addresses:
        if _last_part(address) == PUBLIC and not _is_public(address):
            return address, None
    # Beside conda-forge itself, a channel such as conda-forge-extras is something else.
    is_alike = _MIRROR_NAME.fullmatch if is_listed else _NAMED_AFTER_IT.search
    for address in addresses:
        if is_alike(_last_part(address)) and not _is_public(address):
            return address, f"Taking {_shown(address)} to be a mirror of conda-forge"
    if known := by_name or next(iter(mirrors), None):
        return known, None
    if public := [address for address in addresses if _last_part(address) == PUBLIC]:
        return public[0], None
    if unknown := [name for name in listed if not (is_listed and _is_public_name(name))]:
        return PUBLIC, (
            f"Using the public conda-forge, as none of your conda channels "
            f"({', '.join(map(_shown, unknown))}) is known to be a mirror of it; {_HOW_TO_NAME}"
        )
    return PUBLIC, None


def _address(channel: str, settings: dict[str, Any]) -> str | None:
    """A channel's address, or None for a name that stands for a public channel."""
    if "://" in channel:
        return channel.rstrip("/")
    if channel.startswith(("/", "~/")):
        return _path(channel).as_uri()
    base = settings["custom_channels"].get(channel) or settings["channel_alias"]
    if not base:
        return None
    return f"{_address(base, settings) if base.startswith('/') else base.rstrip('/')}/{channel}"


def _last_part(channel: str) -> str:
    return channel.rstrip("/").rpartition("/")[2]


def _is_public(address: str) -> bool:
    """Whether it is on the public server, where anyone can make a channel of any name."""
    return urlsplit(address).hostname == urlsplit(_public_url()).hostname


def _public_url() -> str:
    import rattler  # slow, and most users have no channel to compare

    return rattler.Channel(PUBLIC).base_url.rstrip("/")


def _is_public_name(channel: str) -> bool:
    return "://" not in channel or _is_public(channel)


def _shown(channel: str) -> str:
    return redact(without_credentials(channel))


def _connection(
    settings: dict[str, Any], indexes: IndexSettings, location: str
) -> ConnectionSettings:
    connection = replace(indexes.connection, proxies=_proxies(settings, indexes.connection))
    verify = settings["ssl_verify"]
    if verify.lower() in ("false", "no", "off", "0"):
        connection = replace(connection, insecure_hosts=("*",))
    elif verify.lower() not in ("", "true", "yes", "on", "1", "truststore"):
        connection = replace(connection, authorities=(_path(verify), *connection.authorities))
    if settings["client_ssl_cert"]:
        key = settings["client_ssl_cert_key"]
        certificate = _path(settings["client_ssl_cert"])
        return replace(
            connection, client_certificate=certificate, client_key=_path(key) if key else None
        )
    # The certificate for the package indexes is shown only to their hosts.
    entries = (indexes.default, *indexes.extra, *indexes.find_links)
    hosts = {urlsplit(entry.url).hostname for entry in entries if entry} - {None}
    if urlsplit(location).hostname in hosts:
        return connection
    return replace(connection, client_certificate=None)


def _proxies(settings: dict[str, Any], for_indexes: ConnectionSettings) -> Proxies:
    """conda's own, or else those of the environment, or else pip's or uv's."""
    own, usual = settings["proxy_servers"], Proxies.from_environment()
    return Proxies(
        http=with_scheme(own.get("http") or usual.http or for_indexes.proxies.http),
        https=with_scheme(own.get("https") or usual.https or for_indexes.proxies.https),
        bypass=usual.bypass or for_indexes.proxies.bypass,
    )


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111  (pathlib raises at ~nobody)


def _merged() -> dict[str, Any]:
    """As conda merges: a later source's values win, and its lists come first, up to `#!final`."""
    merged = {key: kind() for key, kind in _KINDS.items()}
    closed: set[str] = set()
    sources = [_read(path) for path in _files()]
    sources += ((_variables(prefix), []) for prefix in ("CONDA", "MAMBA"))
    for values, final in sources:
        for key in values.keys() - closed:
            if _KINDS[key] is list:
                merged[key] = list(dict.fromkeys([*values[key], *merged[key]]))
            elif _KINDS[key] is dict:
                merged[key] |= values[key]
            else:
                merged[key] = values[key]
        closed.update(final)
    return merged


def _variables(prefix: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, kind in _KINDS.items():
        text = os.environ.get(f"{prefix}_{key.upper()}")
        if text and kind is list:
            found[key] = [name.strip() for name in text.split(",") if name.strip()]
        elif text and kind is str:
            found[key] = text
    return found


def _read(path: Path) -> tuple[dict[str, Any], list[str]]:
    """A file's settings, and the keys that it marks as final."""
    text = read_text(path)
    try:
        document = yaml.safe_load(text) or {}
        named = {_ALIASES.get(key, key): value for key, value in document.items()}
        values = {
            key: _checked(key, value)
            for key, value in named.items()
            if key in _KINDS and value is not None
        }
    except (yaml.YAMLError, TypeError, ValueError, AttributeError):
        raise BadInput(f"cannot read your conda settings in {path}") from None
    return values, [_ALIASES.get(key, key) for key in _FINAL.findall(text)]


def _checked(key: str, value: Any) -> Any:
    """A value with its variables expanded. Raises an error if it has the wrong shape."""
    if _KINDS[key] is list:
        return _texts(value)
    if key in ("mirrored_channels", "custom_multichannels"):
        return {name: _texts(channels or []) for name, channels in value.items()}
    if _KINDS[key] is dict:
        return {name: _text(text) for name, text in value.items() if text}
    return _text(value)


def _texts(values: object) -> list[str]:
    if not isinstance(values, list):
        raise TypeError
    return [_text(value) for value in values]


def _text(value: object) -> str:
    if isinstance(value, list | dict):
        raise TypeError
    text = os.path.expandvars(str(value))
    urlsplit(text)  # raises at a malformed address
    return text


def _files() -> list[Path]:
    """The files on conda's and mamba's search path, least important first."""
    found: list[Path] = []
    for place in _search_path():
        if os.path.isdir(place):  # noqa: PTH112  (pathlib raises where it may not look)
            found += sorted(path for path in place.glob("*") if path.suffix in (".yml", ".yaml"))
        else:
            found.append(place)
    return [path for path in dict.fromkeys(found) if os.access(path, os.R_OK) and path.is_file()]


def _search_path() -> Iterator[Path]:
    def inside(*folders: str | Path | None) -> Iterator[Path]:
        for folder in filter(None, folders):
            for name in (".condarc", "condarc", "condarc.d", ".mambarc"):
                yield Path(folder, name)

    home = Path.home()
    yield from inside("/etc/conda", "/var/lib/conda")
    yield from inside(_conda_root(), os.environ.get("MAMBA_ROOT_PREFIX"))
    yield from inside(config_home() / "conda", home / ".config/conda", home / ".conda")
    yield from (home / ".condarc", home / ".mambarc")
    yield from inside(os.environ.get("CONDA_PREFIX"))
    for variable in ("CONDARC", "MAMBARC"):
        if chosen := os.environ.get(variable):
            yield Path(chosen).expanduser()


def _conda_root() -> str | Path | None:
    """conda sets CONDA_ROOT only for itself, so a shell has just the path of the program."""
    if root := os.environ.get("CONDA_ROOT"):
        return root
    program = os.environ.get("CONDA_EXE") or shutil.which("conda")
    return Path(program).resolve().parent.parent if program else None
