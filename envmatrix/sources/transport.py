"""A requests session that applies the connection settings and the indexes' credentials."""

from __future__ import annotations

import ipaddress
import ssl
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InsecureRequestWarning

from envmatrix.sources import logins
from envmatrix.sources.connection import ConnectionSettings
from envmatrix.sources.settings import IndexEntry
from envmatrix.sources.urls import without_credentials


def session(
    connection: ConnectionSettings, entries: Sequence[IndexEntry], keyring: str
) -> requests.Session:
    found = requests.Session()
    # Otherwise requests lets its own variables overrule the settings that uv is given.
    found.trust_env = False
    transport = _Transport(connection, entries, keyring)
    found.mount("http://", transport)
    found.mount("https://", transport)
    return found


class _Transport(HTTPAdapter):
    """The transport decides for each request, so a redirect gets only what its new host is due."""

    def __init__(
        self, connection: ConnectionSettings, entries: Sequence[IndexEntry], keyring: str
    ) -> None:
        super().__init__()
        self._connection = connection
        self._entries = entries
        self._keyring = keyring
        self._contexts: dict[bool, ssl.SSLContext] = {}
        self._stored: dict[IndexEntry, str | None] = {}
        self._lock = threading.Lock()

    def send(self, request: requests.PreparedRequest, *_: Any, **options: Any) -> requests.Response:
        url = request.url = without_credentials(request.url or "")
        options["proxies"] = self._proxies(url)
        options["verify"] = not self._connection.is_insecure(url)
        if not options["verify"]:
            warnings.filterwarnings("ignore", category=InsecureRequestWarning)  # as asked for
        entry = self._owner(url)
        if header := self._authorization(url, entry):
            request.headers["Authorization"] = header
        response = super().send(request, **options)
        # Like uv, look further for credentials only once the server has turned us away.
        if response.status_code in (401, 403, 404) and entry and not entry.login[1]:
            with self._lock:
                if entry not in self._stored:
                    self._stored[entry] = logins.stored(entry, self._keyring)
            stored = self._stored[entry]
            if stored and stored != header:
                response.close()
                request.headers["Authorization"] = stored
                return super().send(request, **options)
        return response

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: Any, cert: Any = None
    ) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if host["scheme"] == "https":
            pool["ssl_context"] = self._context(verify=verify)
        return host, pool

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy.startswith("https:"):
            options["proxy_ssl_context"] = self._context(
                verify=not self._connection.is_insecure(proxy)
            )
        return super().proxy_manager_for(proxy, **options)

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """The context has all that is trusted, to which requests would add its own bundle."""

    def _context(self, *, verify: bool) -> ssl.SSLContext:
        with self._lock:
            if verify not in self._contexts:
                self._contexts[verify] = self._connection.tls_context(verify=verify)
            return self._contexts[verify]

    def _proxies(self, url: str) -> dict[str, str]:
        proxies = self._connection.proxies
        if _is_listed(url, proxies.bypass):
            return {}
        return {"http": proxies.http, "https": proxies.https}

    def _owner(self, url: str) -> IndexEntry | None:
        """Of the indexes on this very server, the one that shares the most of the address."""
        return max(
            (entry for entry in self._entries if _origin(entry.url) == _origin(url)),
            key=lambda entry: (_shared_folders(entry.address, url), any(entry.login)),
            default=None,
        )

    def _authorization(self, url: str, entry: IndexEntry | None) -> str | None:
        if entry and self._stored.get(entry):
            return self._stored[entry]
        login = entry.login if entry else ("", "")
        if not any(login):
            # As in uv, credentials for one index serve the others on its server that have none.
            same = (other.login for other in self._entries if _origin(other.url) == _origin(url))
            login = next(filter(any, same), login)
        if not login[1]:
            login = requests.utils.get_netrc_auth(url) or login
        return logins.basic(*login) if any(login) else None


def _is_listed(url: str, hosts: str) -> bool:
    """Whether a list such as NO_PROXY has a server, by its name, domain or network.

    requests has such a function, but it changes the environment, which threads cannot share.
    """
    _, host, port = _origin(url)
    for text in hosts.split(","):
        item = text.strip().lstrip(".").lower()
        if not item:
            continue
        if item in ("*", host, f"{host}:{port}") or str(host).endswith(f".{item}"):
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(str(host)) in ipaddress.ip_network(item, strict=False):
                return True
    return False


def _shared_folders(first: str, second: str) -> int:
    """How many leading parts the paths of two addresses have in common."""
    pairs = zip(urlsplit(first).path.split("/"), urlsplit(second).path.split("/"), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    usual_port = 443 if parts.scheme == "https" else 80
    return parts.scheme, parts.hostname, parts.port or usual_port
