"""Typed access to a JSON object that came from outside."""

from __future__ import annotations

from typing import TypeVar

T = TypeVar("T")

_LARGEST = 1e100


class JsonObject:
    """A JSON object whose values are checked as they are read. A null counts as a missing key.

    Every method raises ValueError, naming the key, for a value that is missing or does not fit.
    """

    def __init__(self, values: object, path: str = "") -> None:
        if not isinstance(values, dict):
            raise _misfit(path, values)
        self._values: dict[str, object] = values
        self._path = path

    def has(self, key: str) -> bool:
        return self._values.get(key) is not None

    def require(self, *keys: str) -> None:
        for key in keys:
            if not self.has(key):
                raise ValueError(f"{self._path_to(key)} is missing")

    def optional(self, key: str, kind: type[T]) -> T | None:
        value = self._values.get(key)
        if value is None or isinstance(value, kind):
            return value
        raise _misfit(self._path_to(key), value)

    def optional_text(self, key: str) -> str | None:
        return self.optional(key, str)

    def text(self, key: str) -> str:
        self.require(key)
        return self.optional_text(key) or ""

    def texts(self, key: str) -> tuple[str, ...]:
        items = self._items(key)
        texts = tuple(item for item in items if isinstance(item, str))
        if len(texts) < len(items):
            raise _misfit(self._path_to(key), items)
        return texts

    def pairs(self, key: str) -> tuple[tuple[str, str], ...]:
        """The names and texts of an inner object, with an empty text for a null."""
        inner = self.optional_object(key)
        if not inner:
            return ()
        return tuple((name, inner.optional_text(name) or "") for name in inner._values)

    def named_objects(self, key: str) -> list[tuple[str, JsonObject]]:
        """The names and objects of an inner object."""
        inner = self.optional_object(key)
        if not inner:
            return []
        return [(name, own) for name in inner._values if (own := inner.optional_object(name))]

    def number(self, key: str, *, default: float | None = None) -> float:
        """A number that is not negative."""
        if default is not None and not self.has(key):
            return default
        self.require(key)
        return self._checked(key, self._values[key], may_be_zero=True)

    def count(self, key: str) -> int:
        """A whole number that is not negative, or 0 if it is missing."""
        count = self.optional(key, int) or 0
        self._checked(key, count, may_be_zero=True)
        return count

    def positive(self, key: str) -> float | None:
        if not self.has(key):
            return None
        return self._checked(key, self._values[key], may_be_zero=False)

    def signed(self, key: str) -> float:
        self.require(key)
        value = self._values[key]
        if isinstance(value, (int, float)) and abs(value) < _LARGEST:
            return value
        raise _misfit(self._path_to(key), value)

    def interval(self, key: str) -> tuple[float, float] | None:
        """Two positive numbers."""
        if not self.has(key):
            return None
        ends = [self._checked(key, end, may_be_zero=False) for end in self._items(key)]
        if len(ends) != 2:
            raise ValueError(f"{self._path_to(key)} needs two ends")
        return ends[0], ends[1]

    def optional_object(self, key: str) -> JsonObject | None:
        return JsonObject(self._values[key], self._path_to(key)) if self.has(key) else None

    def objects(self, key: str) -> list[JsonObject]:
        return [JsonObject(item, self._path_to(key)) for item in self._items(key)]

    def _items(self, key: str) -> list[object]:
        items = self._values.get(key)
        if items is None:
            return []
        if not isinstance(items, (list, tuple)):
            raise _misfit(self._path_to(key), items)
        return list(items)

    def _checked(self, key: str, value: object, *, may_be_zero: bool) -> float:
        if isinstance(value, (int, float)) and 0 <= value < _LARGEST and (value or may_be_zero):
            return value
        raise _misfit(self._path_to(key), value)

    def _path_to(self, key: str) -> str:
        return f"{self._path}.{key}" if self._path else key


def _misfit(path: str, value: object) -> ValueError:
    return ValueError(f"{path or 'the document'} cannot be {value!r:.80}")
