"""Looking at what the package indexes hold, for the questions that uv does not answer."""

from __future__ import annotations

import datetime
import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO, cast
from urllib.parse import urlsplit

import pypi_simple
import requests
from packaging.version import InvalidVersion, Version

from envmatrix.errors import BuildFailed, Unavailable, in_words
from envmatrix.locking.faults import wrong_hash
from envmatrix.locking.settings import Indexes, local_path
from envmatrix.matrix.names import canonical
from envmatrix.model import versions
from envmatrix.model.lock import LockedFile
from envmatrix.model.secrets import redact

_TIMEOUT = (15, 180)
UNREACHABLE_HINT = "check the network, your proxy, and the index in your pip or uv settings"


@dataclass(frozen=True)
class IndexFile:
    filename: str
    url: str
    sha256: str | None
    version: Version
    uploaded: datetime.date | None
    yanked: bool
    requires_python: str | None


def nearest(version: str, releases: Iterable[Version]) -> Version | None:
    """The next release on either side: the one that shares more of its numbers, else the later."""
    own = versions.numbers(version)
    final = sorted(r for r in releases if not r.is_prerelease)
    sides = [r for r in final if r.release >= own][:1] + [r for r in final if r.release < own][-1:]
    return max(sides, key=lambda r: [r.release[:n] == own[:n] for n in (1, 2, 3)], default=None)


class Index:
    def __init__(self, settings: Indexes) -> None:
        self._settings = settings
        self._pages: dict[str, list[IndexFile]] = {}
        self._sessions: dict[str | None, requests.Session] = {}
        named = (*settings.extra, settings.default or pypi_simple.PYPI_SIMPLE_ENDPOINT)
        self._urls = [] if settings.no_index else [self._sign_in(index) for index in named]

    def files(self, project: str) -> list[IndexFile]:
        if project not in self._pages:
            self._pages[project] = list(_readable(project, self._packages(project)))
        return self._pages[project]

    def fetch(self, projects: Iterable[str]) -> None:
        """Read many pages at once, for `files` to answer from."""
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(self.files, set(projects)))

    def locate(self, file: LockedFile) -> IndexFile:
        """Where a locked file is today. If it is nowhere, the error says what is there instead."""
        listed = [found for found in self.files(file.name) if found.filename == file.filename]
        if same := [found for found in listed if found.sha256 in (file.sha256, None)]:
            return same[0]
        if listed:
            raise wrong_hash(file.filename, "on the package index")
        others = [version for version in self.dates(file.name) if str(version) != file.version]
        near = nearest(file.version, others)
        raise BuildFailed(
            f"{file.name} {file.version} ({file.filename}) is gone from the package index"
            + (f"; the nearest release is {near}" if near else ", and so is every other release"),
            f"use a bundle, or move on with `envmatrix pin --update --with {file.name}=={near}`"
            if near
            else "check your index settings, or use a bundle",
        )

    def dates(self, project: str) -> dict[Version, datetime.date | None]:
        """Every release that was not withdrawn, oldest first, with the day that it came out."""
        found: dict[Version, datetime.date | None] = {}
        for file in sorted(self.files(project), key=lambda file: file.version):
            if not file.yanked:
                found[file.version] = min(
                    filter(None, (file.uploaded, found.get(file.version))), default=None
                )
        return found

    def size(self, url: str) -> int:
        """A file's size, or 0 if the server will not tell."""
        if path := local_path(url):
            return path.stat().st_size
        with suppress(requests.RequestException, ValueError):
            response = self._session(url).head(url, allow_redirects=True, timeout=_TIMEOUT)
            return int(response.headers.get("content-length", 0)) if response.ok else 0
        return 0

    @contextmanager
    def open(self, url: str) -> Iterator[BinaryIO]:
        if path := local_path(url):
            with path.open("rb") as file:
                yield file
            return
        with _reaching(url), self._session(url).get(url, stream=True, timeout=_TIMEOUT) as response:
            response.raise_for_status()
            yield cast(BinaryIO, response.raw)

    def _packages(self, project: str) -> list[pypi_simple.DistributionPackage]:
        found = []
        for url in self._settings.find_links:
            found += self._page(project, url, flat=True)
        for url in self._urls:
            found += (page := self._page(project, url, flat=False))
            if page and self._settings.strategy == "first-index":
                break
        return found

    def _page(self, project: str, url: str, flat: bool) -> list[pypi_simple.DistributionPackage]:
        if path := local_path(url):
            page = path if flat else path / project / "index.html"
            if page.is_file():
                return pypi_simple.ProjectPage.from_html(
                    project, page.read_bytes(), page.as_uri()
                ).packages
            links = (pypi_simple.Link(file.name, file.as_uri(), {}) for file in page.glob("*"))
            return [pypi_simple.DistributionPackage.from_link(link, project) for link in links]
        with _reaching(url), suppress(pypi_simple.NoSuchProjectError):
            if flat:
                html = self._session(url).get(url, timeout=_TIMEOUT).content
                return pypi_simple.ProjectPage.from_html(project, html, url).packages
            client = pypi_simple.PyPISimple(url, session=self._session(url))
            return client.get_project_page(project, timeout=_TIMEOUT).packages
        return []

    def _sign_in(self, index: str) -> str:
        """Remember an index's credentials for its host, and give its address."""
        named = re.fullmatch(r"(?:([\w.-]+)=)?(.*)", index, re.S)
        name, url = named.groups("") if named else ("", index)
        variable = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', name.upper())}"
        user, password = requests.utils.get_auth_from_url(url)
        user = user or os.environ.get(f"{variable}_USERNAME", "")
        password = password or os.environ.get(f"{variable}_PASSWORD", "")
        if user or password:
            self._session(url).auth = (user, password)
        return url

    def _session(self, url: str) -> requests.Session:
        parts = urlsplit(url)
        host = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        if host not in self._sessions:
            session = self._sessions[host] = requests.Session()
            trusted = {parts.hostname, host.partition("//")[2]} & {*self._settings.insecure_hosts}
            session.verify = False if trusted else self._settings.certificate or True
            session.mount(host, requests.adapters.HTTPAdapter(max_retries=2))
        return self._sessions[host]


def _readable(project: str, packages: list[pypi_simple.DistributionPackage]) -> Iterator[IndexFile]:
    for package in packages:
        if package.version and canonical(package.project or "") == project:
            with suppress(InvalidVersion):
                uploaded = package.upload_time.date() if package.upload_time else None
                version = Version(package.version)
                sha256 = package.digests.get("sha256")
                yield IndexFile(
                    package.filename,
                    package.url,
                    sha256,
                    version,
                    uploaded,
                    package.is_yanked,
                    package.requires_python,
                )


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    from urllib3.exceptions import HTTPError

    try:
        yield
    except requests.HTTPError as error:
        why = f"it answered {error.response.status_code} {error.response.reason}"
    except (requests.RequestException, HTTPError) as error:
        why = in_words(error)
    except ValueError:
        why = "its answer is not a package index"
    else:
        return
    raise Unavailable(f"cannot reach the package index {redact(url)}: {why}", UNREACHABLE_HINT)
