"""The files that one index lists for one project."""

from __future__ import annotations

import datetime
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pypi_simple
from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage, Link, ProjectPage, RepositoryPage

from envmatrix.sources.client import HttpClient, NotServed
from envmatrix.sources.settings import IndexEntry
from envmatrix.sources.urls import local_path
from envmatrix.stacks.names import canonical


@dataclass(frozen=True, kw_only=True)
class IndexFile:
    """An index file is a wheel or a source archive, as an index lists it."""

    filename: str
    url: str
    sha256: str | None
    version: Version
    uploaded: datetime.date | None
    yanked: bool
    requires_python: str | None
    hashes: tuple[tuple[str, str], ...] = ()  # all that the index gives, by algorithm


class ProjectPages:
    """This reads each page once. A page that cannot be read raises `NotServed`, each time."""

    def __init__(self, client: HttpClient) -> None:
        self._client = client
        self._read: dict[tuple[IndexEntry, str], list[IndexFile] | NotServed] = {}
        self._links: dict[IndexEntry, list[Link]] = {}

    def files(self, entry: IndexEntry, project: str) -> list[IndexFile]:
        if (entry, project) not in self._read:
            try:
                packages = self._packages(entry, project)
                self._read[entry, project] = list(_readable(project, packages))
            except NotServed as error:
                self._read[entry, project] = error
        found = self._read[entry, project]
        if isinstance(found, NotServed):
            raise found
        return found

    def seen(self, entry: IndexEntry) -> list[list[IndexFile]]:
        """The pages with files that an index has given so far."""
        pages = (page for (source, _), page in self._read.copy().items() if source == entry)
        return [page for page in pages if isinstance(page, list) and page]

    def _packages(self, entry: IndexEntry, project: str) -> list[DistributionPackage]:
        try:
            if entry.is_flat:
                if entry not in self._links:
                    self._links[entry] = self._flat_links(entry)
                return [_package(link, project) for link in self._links[entry]]
            if folder := local_path(entry.url):
                return _in_folder(entry, folder, project)
            return self._served(entry, project)
        except (ValueError, pypi_simple.UnsupportedRepoVersionError):
            raise NotServed(entry.url, "its answer is not a package index") from None
        except OSError as error:
            raise NotServed(entry.url, str(error.strerror).lower()) from None

    def _flat_links(self, entry: IndexEntry) -> list[Link]:
        if path := local_path(entry.url):
            return _links(path)
        page = self._client.page(entry.url, "text/html")
        return RepositoryPage.from_html(page.content, page.url).links

    def _served(self, entry: IndexEntry, project: str) -> list[DistributionPackage]:
        url = f"{entry.address}/{project}/"
        try:
            page = self._client.page(url, pypi_simple.ACCEPT_JSON_PREFERRED)
        except NotServed as error:
            if error.status in (404, *entry.ignored_statuses):
                return []
            raise NotServed(entry.url, error.why, error.hint or "", error.status) from None
        if "json" in page.content_type:
            return ProjectPage.from_json_data(json.loads(page.content), page.url).packages
        if page.content_type and "html" not in page.content_type:
            raise ValueError
        html = RepositoryPage.from_html(page.content, page.url)
        return [_package(link, project) for link in html.links]


def _in_folder(entry: IndexEntry, folder: Path, project: str) -> list[DistributionPackage]:
    if not folder.is_dir():
        raise NotServed(entry.url, "there is no such folder", "check that its disk is mounted")
    page = folder / project / "index.html"
    links = _links(page) if page.is_file() else []
    return [_package(link, project) for link in links]


def _package(link: Link, project: str) -> DistributionPackage:
    """uv also reads an upload time from HTML, which pypi-simple does not."""
    package = DistributionPackage.from_link(link, project)
    with suppress(ValueError):
        day = (link.get_str_attrib("data-upload-time") or "")[:10]
        package.upload_time = datetime.datetime.fromisoformat(day)
    return package


def _links(path: Path) -> list[Link]:
    """The links in an HTML file, or the files in a folder."""
    if path.is_file():
        return RepositoryPage.from_html(path.read_bytes(), path.as_uri()).links
    return [Link(file.name, file.as_uri(), {}) for file in path.iterdir()]


def _readable(project: str, packages: list[DistributionPackage]) -> Iterator[IndexFile]:
    for package in packages:
        if package.version and canonical(package.project or "") == project:
            with suppress(InvalidVersion):
                yield IndexFile(
                    filename=package.filename,
                    url=package.url,
                    sha256=package.digests.get("sha256"),
                    version=Version(package.version),
                    uploaded=package.upload_time.date() if package.upload_time else None,
                    yanked=package.is_yanked,
                    requires_python=package.requires_python,
                    hashes=tuple(package.digests.items()),
                )
