"""Where conda-forge is for this user, and how it is reached."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from envmatrix.model.secrets import redact
from envmatrix.sources import condarc
from envmatrix.sources.condarc import CondaSettings
from envmatrix.sources.connection import ConnectionSettings, Proxies
from envmatrix.sources.settings import IndexSettings
from envmatrix.sources.urls import with_scheme, without_credentials

PUBLIC = "conda-forge"

_NAMED_AFTER_IT = re.compile(r"conda[-_]?forge", re.I)
_MIRROR_NAME = re.compile(r"conda[-_]?forge([-_](remote|mirror|proxy|cache|virtual|group))*", re.I)
_HOW_TO_NAME = "to use a mirror, list its address under mirrored_channels: conda-forge: in .condarc"


@dataclass(frozen=True)
class Channel:
    """A channel is a place that serves conda-forge's packages."""

    location: str  # an address, which may hold credentials, or `PUBLIC`
    connection: ConnectionSettings
    notice: str | None = None  # what the user should know about this choice

    @property
    def url(self) -> str:
        return _public_url() if self.location == PUBLIC else self.location


def conda_forge(indexes: IndexSettings) -> Channel:
    """conda-forge, or the user's mirror. What conda's settings leave open is as for `indexes`."""
    settings = condarc.read()
    location, notice = _choose(settings)
    return Channel(location, _connection(settings, indexes, location), notice)


def _choose(settings: CondaSettings) -> tuple[str, str | None]:
    """The channel's location, and a notice if it is a guess."""
    listed = [*settings.channels, *settings.default_channels]
    declared = [
        *settings.mirrored_channels.get(PUBLIC, ()),
        *settings.custom_multichannels.get(PUBLIC, ()),
    ]
    addresses = _addresses(listed, settings)
    mirrors = _addresses(declared, settings)
    by_name = _address(PUBLIC, settings)
    is_listed = any(_last_part(name) == PUBLIC for name in (*listed, *declared))

    # Miniforge's own file has the public server as the first mirror, which must not hide the lab's.
    if mirrors and not _is_public(mirrors[0]):
        return mirrors[0], None
    if by_name and (PUBLIC in listed or PUBLIC in settings.custom_channels):
        return by_name, None
    for address in addresses:
        if _last_part(address) == PUBLIC and not _is_public(address):
            return address, None
    # Beside conda-forge itself, a channel such as conda-forge-extras is something else.
    is_alike = _MIRROR_NAME.fullmatch if is_listed else _NAMED_AFTER_IT.search
    for address in addresses:
        if is_alike(_last_part(address)) and not _is_public(address):
            return address, f"Taking {_shown(address)} to be a mirror of conda-forge"
    if by_name:
        return by_name, None
    if mirrors:
        return mirrors[0], None
    for address in addresses:
        if _last_part(address) == PUBLIC:
            return address, None
    unknown = [name for name in listed if not (is_listed and _is_public_name(name))]
    if unknown:
        return PUBLIC, (
            f"Using the public conda-forge, as none of your conda channels "
            f"({', '.join(map(_shown, unknown))}) is known to be a mirror of it; {_HOW_TO_NAME}"
        )
    return PUBLIC, None


def _addresses(channels: list[str], settings: CondaSettings) -> list[str]:
    found = (_address(channel, settings) for channel in channels)
    return [address for address in found if address]


def _address(channel: str, settings: CondaSettings) -> str | None:
    """A channel's address, or None for a name that stands for a public channel."""
    if "://" in channel:
        return channel.rstrip("/")
    if channel.startswith(("/", "~/")):
        return _path(channel).as_uri()
    base = settings.custom_channels.get(channel) or settings.channel_alias
    if not base:
        return None
    if base.startswith("/"):
        return f"{_address(base, settings)}/{channel}"
    return f"{base.rstrip('/')}/{channel}"


def _last_part(channel: str) -> str:
    return channel.rstrip("/").rpartition("/")[2]


def _is_public(address: str) -> bool:
    """Whether an address is on the public server, where anyone can make a channel of any name."""
    return urlsplit(address).hostname == urlsplit(_public_url()).hostname


def _public_url() -> str:
    import rattler  # slow, and most users have no channel to compare

    return rattler.Channel(PUBLIC).base_url.rstrip("/")


def _is_public_name(channel: str) -> bool:
    return "://" not in channel or _is_public(channel)


def _shown(channel: str) -> str:
    return redact(without_credentials(channel))


def _connection(
    settings: CondaSettings, indexes: IndexSettings, location: str
) -> ConnectionSettings:
    connection = replace(indexes.connection, proxies=_proxies(settings, indexes.connection.proxies))
    verify = settings.ssl_verify
    if verify.lower() in ("false", "no", "off", "0"):
        connection = replace(connection, insecure_hosts=("*",))
    elif verify.lower() not in ("", "true", "yes", "on", "1", "truststore"):
        connection = replace(connection, authorities=(_path(verify), *connection.authorities))
    if settings.client_ssl_cert:
        key = settings.client_ssl_cert_key
        return replace(
            connection,
            client_certificate=_path(settings.client_ssl_cert),
            client_key=_path(key) if key else None,
        )
    # The certificate for the package indexes is shown only to their hosts.
    entries = (indexes.default, *indexes.extra, *indexes.find_links)
    hosts = {urlsplit(entry.url).hostname for entry in entries if entry} - {None}
    if urlsplit(location).hostname in hosts:
        return connection
    return replace(connection, client_certificate=None)


def _proxies(settings: CondaSettings, for_indexes: Proxies) -> Proxies:
    """conda's own proxies, or else those of the environment, or else pip's or uv's."""
    own = settings.proxy_servers
    usual = Proxies.from_environment()
    return Proxies(
        http=with_scheme(own.get("http") or usual.http or for_indexes.http),
        https=with_scheme(own.get("https") or usual.https or for_indexes.https),
        bypass=usual.bypass or for_indexes.bypass,
    )


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111  (pathlib raises at ~nobody)
