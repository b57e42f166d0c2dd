"""Answers from the network, kept so that a stack that was resolved once needs it no more."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

from envmatrix.model.lock import digest
from envmatrix.store import codec, records
from envmatrix.store.build_cache import BuildCache

T = TypeVar("T")


class ResolutionCache:
    """An answer that is found while `is_provisional` lasts for this command only."""

    def __init__(
        self, build_cache: BuildCache, refresh: bool, is_provisional: Callable[[], bool]
    ) -> None:
        self._is_provisional = is_provisional
        self._unsaved: dict[str, Any] = {}
        self._build_cache = build_cache
        self._refresh = refresh
        self._fresh: set[str] = set()

    def recall(self, kind: type[T], question: object, find: Callable[[], T]) -> T:
        name = f"{kind.__name__.lower()}-{digest(question)}.json"
        if name in self._unsaved:
            return self._unsaved[name]  # type: ignore[no-any-return]
        path = self._build_cache.home.resolved / name
        stale = self._refresh and name not in self._fresh
        if stale or (record := records.read(path)) is None:
            with self._build_cache.writing():
                # Another process may have answered while we waited; both must use one answer.
                if stale or (record := records.read(path)) is None:
                    answer: Any = find()
                    if self._is_provisional():
                        self._unsaved[name] = answer
                    else:
                        records.write(path, dataclasses.asdict(answer))
                        self._fresh.add(name)
                    return answer  # type: ignore[no-any-return]
        return codec.restore(kind, record)
