"""The notes that go under a run's table."""

from __future__ import annotations

from collections.abc import Iterator


class RunNotes:
    """Notes keep the order in which they were first added, and none is there twice."""

    def __init__(self) -> None:
        self._texts: list[str] = []

    def add(self, text: str) -> None:
        if text not in self._texts:
            self._texts.append(text)

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __len__(self) -> int:
        return len(self._texts)
