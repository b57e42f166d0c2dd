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
    """Raises ValueError, naming the key, for a value that is missing or of the wrong type."""
    return typing.cast(T, None if data is None else _restore(kind, data, ""))


def _restore(kind: Any, data: Any, key: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):  # only `X | None` is stored
        return None if data is None else _restore(arguments[0], data, key)
    if kind is datetime.date and isinstance(data, str):
        return datetime.date.fromisoformat(data)
    is_record = dataclasses.is_dataclass(kind)
    plain = dict if is_record else origin or kind
    if not (
        data in arguments
        if origin is typing.Literal
        else isinstance(data, _STORED_AS.get(plain, plain))
    ):
        raise ValueError(f"{key.lstrip('.')} cannot be {data!r:.80}")
    if is_record:
        for field in dataclasses.fields(kind):
            if field.name not in data and field.default is field.default_factory:
                raise ValueError(f"{key}.{field.name} is missing".lstrip("."))
        hints = _hints(kind)
        keys = {name: k for name in hints if (k := name.removesuffix("_")) in data}  # as in `with_`
        return kind(
            **{name: _restore(hints[name], data[k], f"{key}.{k}") for name, k in keys.items()}
        )
    if origin is dict:
        return {name: _restore(arguments[1], item, f"{key}.{name}") for name, item in data.items()}
    return tuple(_restore(arguments[0], item, key) for item in data) if origin is tuple else data
