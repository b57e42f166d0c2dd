"""What the user is told about the packages that were changed or left out of a listing."""

from __future__ import annotations

from collections.abc import Iterable


class Notes:
    """Notes gather the packages that get the same remark into one sentence."""

    def __init__(self, sentences: Iterable[str] = ()) -> None:
        self._subjects: dict[str, list[str]] = {sentence: [] for sentence in sentences}

    def add(self, remark: str, *subjects: object) -> None:
        """With no subjects, the remark is a whole sentence."""
        self._subjects.setdefault(remark, []).extend(map(str, subjects))

    def lines(self) -> tuple[str, ...]:
        lines = []
        for remark, subjects in self._subjects.items():
            distinct = dict.fromkeys(subjects)
            lines.append(f"{remark}: {', '.join(distinct)}." if distinct else remark)
        return tuple(lines)
