"""Looking things up in the registry, over as many pages as that takes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Protocol, TypeVar

from envmatrix.host import machine
from envmatrix.host.gpu import find_gpu
from envmatrix.model.progress import Progress
from envmatrix.model.registry import Details, Event, Run, VersionPage
from envmatrix.model.sharing import Recommended
from envmatrix.registry.base import Registry
from envmatrix.workflows.registry.access import open_registry


class _Page(Protocol):
    @property
    def next(self) -> str | None: ...


P = TypeVar("P", bound=_Page)


def versions(registry: Registry, search: str, *, everything: bool) -> VersionPage:
    """With no search, only the latest version of each name is listed, unless `everything` is."""
    only_latest = not (everything or search)
    return _joined(_pages(lambda after: registry.versions(search, latest=only_latest, after=after)))


def details(registry: Registry, reference: str, *, whole_history: bool) -> Details:
    found = registry.show(reference)
    if not (whole_history and found.history_next):
        return found
    history = _joined(_pages(lambda after: registry.history(found.version.name, after)))
    return replace(found, history=history.versions, history_next=None, flagged=history.flagged)


def runs(registry: Registry, hardware: str, driver: str | None) -> list[Run]:
    pages = _pages(lambda after: registry.runs(hardware, driver, after))
    # A push between two pages shifts them, so that a run may be on both.
    return list(dict.fromkeys(run for page in pages for run in page.runs))


def events(registry: Registry, most: int) -> list[Event]:
    found = (event for page in _pages(registry.audit) for event in page.events)
    return list(islice(found, min(most, sys.maxsize)))


def recommend(hardware: str | None, driver: str | None, progress: Progress) -> Recommended:
    """With no hardware named, it is this host's."""
    if not hardware:
        machine.require_linux()
        host = machine.describe(find_gpu())
        hardware = host.hardware
        driver = driver or host.driver
    return Recommended(hardware, driver, open_registry(progress).recommend(hardware, driver))


def _joined(pages: Iterable[VersionPage]) -> VersionPage:
    every = list(pages)
    return VersionPage(
        tuple(version for page in every for version in page.versions),
        matches={key: texts for page in every for key, texts in page.matches.items()},
        flagged={key: ids for page in every for key, ids in page.flagged.items()},
    )


def _pages(fetch: Callable[[str | None], P]) -> Iterator[P]:
    page = fetch(None)
    yield page
    while page.next:
        page = fetch(page.next)
        yield page
