"""A user's batches: tensors, in any nesting of tuples, lists and dicts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch


def on_device(batch: Any, place: str) -> Any:
    """The batch as a dict or a list, with its arrays and its lists of numbers as tensors."""
    if isinstance(batch, Mapping):
        return {name: _converted(part, place) for name, part in batch.items()}
    if isinstance(batch, (tuple, list)):
        return [_converted(part, place) for part in batch]
    return [as_tensor(batch, place)]


def as_tensor(values: Any, place: str) -> Any:
    tensor = torch.as_tensor(values).to(place, non_blocking=True)
    return tensor.float() if tensor.dtype == torch.float64 else tensor  # NumPy's default


def tensors_in(nest: Any) -> Iterator[Any]:
    if torch.is_tensor(nest):
        yield nest
    elif isinstance(nest, (Mapping, tuple, list)):
        for part in nest.values() if isinstance(nest, Mapping) else nest:
            yield from tensors_in(part)


def size_of(batch: Any) -> int | None:
    return next((len(tensor) for tensor in tensors_in(batch) if tensor.dim()), None)


def resized(batch: Any, size: int) -> Any:
    """The batch with its examples repeated, or cut."""

    def repeated(tensor: Any) -> Any:
        return tensor[torch.arange(size) % len(tensor)] if tensor.dim() else tensor

    return _mapped(repeated, batch)


def _mapped(change: Callable[[Any], Any], nest: Any) -> Any:
    if isinstance(nest, dict):
        return {name: _mapped(change, part) for name, part in nest.items()}
    if isinstance(nest, list):
        return [_mapped(change, part) for part in nest]
    return change(nest) if torch.is_tensor(nest) else nest


def _converted(part: Any, place: str) -> Any:
    if part is None or isinstance(part, (str, bool)):
        return part
    if isinstance(part, Mapping) or (isinstance(part, (tuple, list)) and not _is_numbers(part)):
        return on_device(part, place)
    return as_tensor(part, place)


def _is_numbers(part: Any) -> bool:
    """Whether nested lists are the rows of one tensor, and not several tensors or texts."""
    while isinstance(part, (tuple, list)) and part:
        part = part[0]
    return not (torch.is_tensor(part) or isinstance(part, (str, Mapping)))
