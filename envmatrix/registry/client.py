"""A registry's server, over HTTP."""

from __future__ import annotations

import ipaddress
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import IO, Any, TypeVar, cast
from urllib.parse import urlsplit

import requests
import urllib3

from envmatrix.errors import BadInput, Forbidden, NotFound, Unavailable, Unreachable, in_words
from envmatrix.model.progress import Progress
from envmatrix.model.registry import (
    Caller,
    Cleaned,
    Details,
    EventPage,
    Flag,
    Flagging,
    FlagHits,
    Move,
    Pulled,
    Push,
    Pushed,
    Recommendation,
    Run,
    RunPage,
    VersionDiff,
    VersionPage,
)
from envmatrix.registry import naming
from envmatrix.store import codec

T = TypeVar("T")

_TIMEOUT = (5, 120)  # seconds to connect, and to read
_ERRORS = {401: Forbidden, 403: Forbidden, 404: NotFound, 429: Forbidden}


class RegistryClient:
    """The client is a `Registry` whose every method is one request to a server."""

    def __init__(self, address: str, token: str | None, progress: Progress) -> None:
        self._address = address
        self._session = requests.Session()
        self._ca_bundle = os.environ.get("SSL_CERT_FILE") or os.environ.get("REQUESTS_CA_BUNDLE")

        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            if token:
                request.headers["Authorization"] = f"Bearer {token}"
            return request

        self._session.auth = sign  # as a plain header, it would give way to ~/.netrc
        if token and is_unencrypted(address):
            progress.warning(f"your token goes to {address} unencrypted; ask for https")

    def whoami(self) -> Caller:
        return self._request(Caller, "GET", "whoami")

    def push(self, name: str, push: Push) -> Pushed:
        return self._request(
            Pushed, "POST", f"stacks/{naming.name(name)}/versions", json=asdict(push)
        )

    def pull(self, reference: str) -> Pulled:
        return self._request(Pulled, "GET", f"{_path(reference)}/pin")

    def show(self, reference: str) -> Details:
        return self._request(Details, "GET", _path(reference))

    def history(self, name: str, after: str | None = None) -> VersionPage:
        path = f"stacks/{naming.name(name)}/versions"
        return self._request(VersionPage, "GET", path, params={"after": after})

    def compare(self, before: str, after: str) -> VersionDiff:
        return self._request(VersionDiff, "GET", "diff", params={"before": before, "after": after})

    def versions(
        self, search: str, *, latest: bool = False, after: str | None = None
    ) -> VersionPage:
        query = {"search": naming.text(search, "the search"), "latest": latest, "after": after}
        return self._request(VersionPage, "GET", "versions", params=query)

    def tag(self, name: str, tag: str, number: int | None) -> Move:
        path = f"stacks/{naming.name(name)}/tags/{naming.tag(tag)}"
        return self._request(Move, "PUT", path, json={"number": number})

    def undo(self, name: str, tag: str) -> Move:
        return self._request(
            Move, "POST", f"stacks/{naming.name(name)}/tags/{naming.tag(tag)}/undo"
        )

    def has_file(self, sha256: str) -> bool:
        return self._request(bool, "GET", f"files/{naming.sha256(sha256)}")

    def add_file(self, sha256: str, source: IO[bytes]) -> None:
        self._request(bool, "PUT", f"files/{naming.sha256(sha256)}", data=source)

    @contextmanager
    def file(self, reference: str, sha256: str) -> Iterator[IO[bytes]]:
        with self._response("GET", f"{_path(reference)}/files/{naming.sha256(sha256)}") as response:
            response.raw.decode_content = True  # a proxy may have compressed it
            yield cast(IO[bytes], response.raw)

    def add_run(self, group: str, document: dict[str, Any]) -> Run:
        return self._request(
            Run, "POST", f"groups/{naming.word(group, 'a group')}/runs", json=document
        )

    def runs(self, hardware: str | None, driver: str | None, after: str | None) -> RunPage:
        query = {"hardware": hardware, "driver": driver, "after": after}
        return self._request(RunPage, "GET", "runs", params=query)

    def run(self, id: str) -> dict[str, Any]:
        return self._request(dict, "GET", f"runs/{naming.word(id, 'the id of a run')}")

    def recommend(self, hardware: str, driver: str | None) -> Recommendation:
        query = {"hardware": hardware, "driver": driver}
        return self._request(Recommendation, "GET", "recommendation", params=query)

    def flag(self, flagging: Flagging) -> Flag:
        return self._request(Flag, "POST", "flags", json=asdict(flagging))

    def withdraw(self, id: int) -> Flag:
        return self._request(Flag, "DELETE", f"flags/{id}")

    def flags(self) -> tuple[Flag, ...]:
        return self._request(tuple[Flag, ...], "GET", "flags")

    def flag_hits(self) -> tuple[FlagHits, ...]:
        with suppress(NotFound):
            return self._request(tuple[FlagHits, ...], "GET", "flag-hits")
        # A server of the first release has no such route.
        page = self.versions("")
        every = list(page.versions)
        while page.next:
            page = self.versions("", after=page.next)
            every += page.versions
        hit = {flag: [v.reference for v in every if flag.hits(v.stack)] for flag in self.flags()}
        return tuple(FlagHits(flag, tuple(found), len(found)) for flag, found in hit.items())

    def audit(self, after: str | None) -> EventPage:
        return self._request(EventPage, "GET", "audit", params={"after": after})

    def clean(self) -> Cleaned:
        return self._request(Cleaned, "POST", "clean")

    def _request(self, kind: type[T], method: str, path: str, **options: Any) -> T:
        with self._response(method, path, **options) as response:
            try:
                return codec.restore(kind, response.json())
            except ValueError:
                raise self._unreachable("its answer is not a registry's") from None

    @contextmanager
    def _response(self, method: str, path: str, **options: Any) -> Iterator[requests.Response]:
        url = f"{self._address}/api/v1/{path}"
        try:
            with self._session.request(
                method,
                url,
                timeout=_TIMEOUT,
                stream=True,
                allow_redirects=False,
                verify=self._ca_bundle or True,
                **options,
            ) as response:
                if response.status_code >= 300:
                    raise self._error_in(response)
                yield response
        except requests.exceptions.SSLError:
            why = "TLS failed; for your lab's own certificate, set SSL_CERT_FILE"
            raise self._unreachable(why) from None
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise self._unreachable(in_words(error)) from None

    def _error_in(self, response: requests.Response) -> Exception:
        """The server's own error. An answer without one came from a proxy, or another service."""
        code = response.status_code
        with suppress(ValueError, KeyError, TypeError):
            body = response.json()
            kind = _ERRORS.get(code, BadInput if code < 500 else Unavailable)
            return kind(body["error"], body["hint"])
        why = f"it answered {code} {response.reason}"
        if response.is_redirect:
            why += f", to {response.headers.get('Location')}"
        return self._unreachable(why)

    def _unreachable(self, why: str) -> Unreachable:
        return Unreachable(
            f"cannot reach the registry {self._address}: {why}",
            "check ENVMATRIX_REGISTRY, and that its server is running",
        )


def is_unencrypted(address: str) -> bool:
    """Whether a token that is sent to this address would cross a network as plain text."""
    parts = urlsplit(address)
    with suppress(ValueError):
        if ipaddress.ip_address(parts.hostname or "").is_loopback:
            return False
    return parts.scheme == "http" and parts.hostname != "localhost"


def _path(reference: str) -> str:
    name, version = naming.reference(reference)
    return f"stacks/{name}/versions/{version}"
