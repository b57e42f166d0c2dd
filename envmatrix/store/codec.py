"""Frozen dataclasses back from the JSON or TOML that `dataclasses.asdict` made of them.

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
_STORED_AS: dict[Any, Any] = {tuple: (list, tuple), float: (int, float)}


def restore(kind: type[T], data: Any) -> T:
    """The value of that type which `data` stands for, or None if `data` is None.

    Raises ValueError, naming the key, for a value that is missing or of the wrong type.
    """
    return typing.cast(T, None if data is None else _restore(kind, data, ""))


def _restore(kind: Any, data: Any, key: str) -> Any:
    if kind is str and isinstance(data, str):  # most values are, so this is worth a short cut
        return data
    origin, arguments = _parts(kind)
    if origin in (types.UnionType, typing.Union):  # only `X | None` is stored
        return None if data is None else _restore(arguments[0], data, key)
    if kind is datetime.date and isinstance(data, str):
        return datetime.date.fromisoformat(data)
    if dataclasses.is_dataclass(kind):
        return _restore_dataclass(kind, data, key)
    if origin is typing.Literal:
        if data not in arguments:
            raise _wrong_value(key, data)
        return data
    plain_type = origin or kind
    if not isinstance(data, _STORED_AS.get(plain_type, plain_type)):
        raise _wrong_value(key, data)
    if origin is dict:
        return {name: _restore(arguments[1], item, f"{key}.{name}") for name, item in data.items()}
    if origin is tuple:
        return tuple(_restore(arguments[0], item, key) for item in data)
    return data


@cache
def _parts(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return typing.get_origin(kind), typing.get_args(kind)


def _restore_dataclass(kind: Any, data: Any, key: str) -> Any:
    if not isinstance(data, dict):
        raise _wrong_value(key, data)
    for field in dataclasses.fields(kind):
        is_required = field.default is field.default_factory is dataclasses.MISSING
        if is_required and field.name not in data:
            raise ValueError(f"{key}.{field.name} is missing".lstrip("."))
    values = {}
    for name, hint in _hints(kind).items():
        stored_name = name.removesuffix("_")  # as in `with_`
        if stored_name in data:
            values[name] = _restore(hint, data[stored_name], f"{key}.{stored_name}")
    return kind(**values)


def _wrong_value(key: str, data: Any) -> ValueError:
    return ValueError(f"{key.lstrip('.')} cannot be {data!r:.80}")
