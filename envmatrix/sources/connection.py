"""How to reach a server: which certificates to trust and to show, and through which proxy.

uv, rattler and our own client are all set up from these settings, so that they agree.
"""

from __future__ import annotations

import os
import re
import ssl
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import certifi

from envmatrix.errors import BadInput

DEFAULT_TIMEOUT = 30.0
STALL_HINT = "try again later; if the server is only slow, set UV_HTTP_TIMEOUT to more seconds"

# Debian's, Red Hat's and SUSE's. A Python from conda knows only conda's own bundle.
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


@dataclass(frozen=True, kw_only=True)
class Proxies:
    """This holds a proxy's address for each scheme, and the hosts that are reached without one."""

    http: str = ""
    https: str = ""
    bypass: str = ""  # as in NO_PROXY

    @classmethod
    def from_environment(cls) -> Proxies:
        http, https, either, bypass = (
            os.environ.get(name) or os.environ.get(name.upper(), "") for name in _PROXY_VARIABLES
        )
        return cls(http=http or either, https=https or either, bypass=bypass)


@dataclass(frozen=True, kw_only=True)
class ConnectionSettings:
    """These settings hold for every request to an index or a channel, whichever tool makes it."""

    authorities: tuple[Path, ...] = ()  # files or folders, trusted beside the usual ones
    client_certificate: Path | None = None
    client_key: Path | None = None  # None if it is in the certificate's file
    insecure_hosts: tuple[str, ...] = ()
    proxies: Proxies = Proxies()
    timeout: float = DEFAULT_TIMEOUT  # the seconds for which a server may send nothing

    def is_insecure(self, url: str) -> bool:
        """Whether the user has turned off the check of this server's certificate."""
        parts = urlsplit(url)
        names = {"*", parts.hostname, f"{parts.hostname}:{parts.port or 443}"}
        hosts = (host.rpartition("://")[2].rstrip("/").lower() for host in self.insecure_hosts)
        return not names.isdisjoint(hosts)

    def tls_context(self, *, verify: bool) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as uv and pip have it
        if not verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif trusted := self._trusted():
            try:
                context.load_verify_locations(cadata=trusted)
            except ssl.SSLError:
                places = ", ".join(map(str, (*self.authorities, *_usual_authorities())))
                raise BadInput(f"one of the certificates in {places} is damaged") from None
        self._load_client_certificate(context)
        return context

    def environ(self, folder: Path) -> dict[str, str]:
        """Our variables with these settings, for uv or rattler. `folder` must outlast the run."""
        replaced = (*_PROXY_VARIABLES, "ssl_cert_dir", "ssl_client_cert")
        environ = {key: value for key, value in os.environ.items() if key.lower() not in replaced}
        bundle = folder / "trusted.pem"
        bundle.write_text(self._trusted(), encoding="ascii")
        environ["SSL_CERT_FILE"] = str(bundle)
        if self.client_certificate:
            # uv would go on without a certificate that it cannot read.
            self._load_client_certificate(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
            environ["SSL_CLIENT_CERT"] = str(self.client_certificate)
        for name, value in (
            ("http_proxy", self.proxies.http),
            ("https_proxy", self.proxies.https),
            ("no_proxy", self.proxies.bypass),
        ):
            if value:
                environ[name] = environ[name.upper()] = value
        return environ

    def _trusted(self) -> str:
        return _bundle((*self.authorities, *_usual_authorities()))

    def _load_client_certificate(self, context: ssl.SSLContext) -> None:
        if not self.client_certificate:
            return
        try:
            # With no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(self.client_certificate, self.client_key, password="")
        except OSError:
            raise BadInput(
                f"cannot use the client certificate {self.client_certificate}",
                "it must be a PEM file with the certificate and its key, and no passphrase",
            ) from None


def _usual_authorities() -> list[Path]:
    """The system's certificates and Mozilla's, unless OpenSSL's variables replace them."""
    named = [os.environ.get("SSL_CERT_FILE", ""), *os.environ.get("SSL_CERT_DIR", "").split(":")]
    if any(named):
        return [Path(path) for path in named if path]
    own = ssl.get_default_verify_paths().cafile
    return [Path(path) for path in (*_SYSTEM_BUNDLES, own, certifi.where()) if path]


@cache
def _bundle(places: tuple[Path, ...]) -> str:
    """Every certificate in these files and folders, once, as PEM."""
    found: list[bytes] = []
    for place in places:
        paths = sorted(place.glob("*")) if place.is_dir() else [place]
        for path in paths:
            if os.access(path, os.R_OK) and path.is_file():
                found += _CERTIFICATE.findall(path.read_bytes())
    without_repeats = dict.fromkeys(found)
    return "".join(f"{certificate.decode()}\n" for certificate in without_repeats)
