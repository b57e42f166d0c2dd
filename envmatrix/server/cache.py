"""Keeping the parts of pages that are costly to draw."""

from __future__ import annotations

import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable

MAX_BYTES = 32_000_000


class PageCache:
    """The cache keeps HTML up to a size in memory, and drops what was least recently read.

    It checks no rights. A key must hold all that its text depends on.
    """

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._texts: OrderedDict[Hashable, str] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable, draw: Callable[[], str]) -> str:
        with self._lock:
            if key in self._texts:
                self._texts.move_to_end(key)
                return self._texts[key]
        text = draw()  # outside the lock, so that a slow page holds up no other
        if sys.getsizeof(text) <= self._max_bytes:
            self._keep(key, text)
        return text

    def _keep(self, key: Hashable, text: str) -> None:
        with self._lock:
            if key in self._texts:
                return
            self._texts[key] = text
            self._size += sys.getsizeof(text)
            while self._size > self._max_bytes:
                _, dropped = self._texts.popitem(last=False)
                self._size -= sys.getsizeof(dropped)
