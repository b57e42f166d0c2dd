"""Our own requests to an index or channel: patient with a busy server, but never for ever."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import requests
import urllib3

from envmatrix.errors import Unavailable, in_words
from envmatrix.model.progress import Progress
from envmatrix.sources import transport
from envmatrix.sources.connection import STALL_HINT, ConnectionSettings
from envmatrix.sources.settings import IndexEntry
from envmatrix.sources.urls import local_path, shown, without_credentials
from envmatrix.sources.waiting import reminding

T = TypeVar("T")

_MOST_WAITING = 120
"""The seconds that one request may spend waiting for a busy server."""

_BUSY = (408, 429, 500, 502, 503, 504)
_BUSY_TRIES = 5
_BROKEN_TRIES = 3
_STALLED_TRIES = 2
_PAGE_TIMEOUTS = 4  # a page that trickles in gets this many timeouts in all
_NETWORK_HINT = "check the network, your proxy, and the index in your pip, uv or conda settings"
_LOGIN_HINT = "check the credentials for it in your pip, uv or conda settings"
_TLS_HINT = "name your lab's authority as pip's `cert`, and your own certificate as `client-cert`"
_AS_STORED = {"Accept-Encoding": "identity"}


class NotServed(Unavailable):
    """A server did not give what was asked of it. `status` is its answer, if it gave one."""

    def __init__(self, url: str, why: str, hint: str = _NETWORK_HINT, status: int = 0) -> None:
        super().__init__(f"cannot reach the package index {shown(url)}: {why}", hint)
        self.why = why
        self.status = status


@dataclass(frozen=True)
class FetchedPage:
    url: str  # after redirects
    content_type: str
    content: bytes


class HttpClient:
    """The client fetches pages and files, with the credentials of the `entries` on their hosts."""

    def __init__(
        self,
        connection: ConnectionSettings,
        entries: Sequence[IndexEntry],
        progress: Progress,
        keyring: str = "",
    ) -> None:
        self._timeout = connection.timeout
        self._session = transport.session(connection, entries, keyring)
        self._progress = progress
        self._last_noticed: dict[str, float] = {}

    def page(self, url: str, accept: str = "*/*") -> FetchedPage:
        def read(response: requests.Response) -> FetchedPage:
            seconds = _PAGE_TIMEOUTS * self._timeout
            deadline = time.monotonic() + seconds
            blocks = []
            while block := response.raw.read1(1 << 20, decode_content=True):
                blocks.append(block)
                if time.monotonic() > deadline:
                    why = f"a page was not complete after {seconds:.0f} s"
                    raise NotServed(url, why, STALL_HINT)
            content_type = response.headers.get("content-type", "")
            return FetchedPage(response.url, content_type, b"".join(blocks))

        def remind(_seconds: float) -> None:
            self._notice(f"Still waiting for {_host(url)}")

        with reminding(remind, self._timeout / 2):
            return self._request(url, read, {"Accept": accept})

    def download(self, url: str, path: Path, *, may_compress: bool = False) -> None:
        """Save a file. An archive is taken as it is sent, since its hash is of those bytes."""

        def save(response: requests.Response) -> None:
            with path.open("wb") as target:
                target.writelines(response.raw.stream(1 << 20, decode_content=may_compress))

        if source := local_path(url):
            shutil.copyfile(source, path)
        else:
            self._request(url, save, {} if may_compress else _AS_STORED)

    def size(self, url: str) -> int:
        """A file's size, or 0 if the server will not tell at once."""
        if path := local_path(url):
            return path.stat().st_size
        with suppress(requests.RequestException, ValueError):
            timeout = self._timeout / 3
            head = self._session.request("HEAD", url, headers=_AS_STORED, timeout=timeout)
            return int(head.headers.get("content-length", 0)) if head.ok else 0
        return 0

    def check_served(self, url: str) -> None:
        """Raise an error unless an address is served. Its content is not read."""
        self._request(url, lambda _: None, {})

    def wait_until_served(self, url: str) -> None:
        """Wait for a server that told uv or rattler that it is busy. They ignore Retry-After."""
        self._notice(f"{_host(url)} is busy; trying again")
        try:
            self.check_served(url)
        except NotServed as error:
            if error.status in _BUSY:
                raise

    def _request(
        self, url: str, use: Callable[[requests.Response], T], headers: Mapping[str, str]
    ) -> T:
        attempt = 0
        waited = 0.0
        while True:
            attempt += 1
            pause = 0.25 * 2**attempt
            try:
                with self._session.get(
                    url, headers=headers, stream=True, timeout=self._timeout
                ) as response:
                    if response.ok:
                        return use(response)
                    pause = max(pause, _retry_after(response))
                    self._raise_unless_busy(
                        url, response, attempt=attempt, waited=waited, pause=pause
                    )
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                self._raise_unless_transient(url, error, attempt)
            time.sleep(pause)
            waited += pause

    def _raise_unless_busy(
        self, url: str, response: requests.Response, *, attempt: int, waited: float, pause: float
    ) -> None:
        """Raise the error for a response, unless it is worth another try after the pause."""
        status = response.status_code
        answer = f"answered {status} {response.reason}".strip()
        if status not in _BUSY:
            hint = _LOGIN_HINT if status in (401, 403) else _NETWORK_HINT
            raise NotServed(url, f"it {answer}", hint, status)
        if waited + pause > _MOST_WAITING:
            why = f"it {answer}, and asks for a wait of {pause:.0f} s"
            raise NotServed(url, why, "try again after that", status)
        if attempt >= _BUSY_TRIES:
            raise NotServed(url, f"it {answer}, {attempt} times", "try again later", status)
        self._notice(f"{_host(url)} {answer}; trying again in {pause:g} s")

    def _raise_unless_transient(self, url: str, error: Exception, attempt: int) -> None:
        """Raise the error for a request that got no whole response, unless it is worth another."""
        if isinstance(error, requests.exceptions.SSLError | urllib3.exceptions.SSLError):
            is_untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            why = "its certificate is not trusted" if is_untrusted else "the TLS handshake failed"
            raise NotServed(url, why, _TLS_HINT) from None
        if isinstance(error, requests.Timeout | urllib3.exceptions.TimeoutError):
            silence = f"sent nothing for {self._timeout:.0f} s"
            if attempt >= _STALLED_TRIES:
                raise NotServed(url, f"it {silence}", STALL_HINT) from None
            self._notice(f"{_host(url)} {silence}; trying again")
        elif attempt >= _BROKEN_TRIES or isinstance(error, ValueError):
            raise NotServed(url, in_words(error)) from None

    def _notice(self, text: str) -> None:
        """Give a notice at most once in a timeout, as many requests at once would all give it."""
        now = time.monotonic()
        if text not in self._last_noticed or now - self._last_noticed[text] > self._timeout:
            self._last_noticed[text] = now
            self._progress.notice(text)


def _host(url: str) -> str:
    return urlsplit(without_credentials(url)).netloc


def _retry_after(response: requests.Response) -> float:
    """The seconds that a server asks us to wait, given as a number or as a date."""
    text = response.headers.get("retry-after", "0").strip()
    if text.isdecimal():
        return float(text)
    with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return round(urllib3.Retry().parse_retry_after(text))
    return 0
