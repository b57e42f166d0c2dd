"""Frozen dataclasses back from the JSON that `dataclasses.asdict` made of them.

pydantic does this too, but importing it would use half of the time that `exec` may add.
"""

from __future__ import annotations

import dataclasses
import datetime
import types
import typing
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_hints = cache(typing.get_type_hints)


def restore(kind: type[T], data: Any) -> T:
    return typing.cast(T, _restore(kind, data))


def _restore(kind: Any, data: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if data is None:
        return None
    if origin in (types.UnionType, typing.Union):
        return _restore(arguments[0], data)  # only `X | None` is stored
    if origin is tuple:
        return tuple(_restore(arguments[0], item) for item in data)
    if kind is datetime.date:
        return datetime.date.fromisoformat(data)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = _hints(kind)
        return kind(**{key: _restore(hints[key], data[key]) for key in data if key in hints})
    return data
