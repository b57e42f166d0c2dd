"""Where PyTorch runs the ops of a step, as its dispatcher tells. This needs no CUPTI."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten

from ..placement import PlacedOps

# These make room for a tensor, copy it or read it. Views are told by their schemas.
_NOT_WORK = ("empty", "new_empty", "_to_copy", "copy_", "_local_scalar", "_unsafe_view", "lift")


@contextmanager
def placing() -> Iterator[PlacedOps]:
    placed = PlacedOps()
    with _Noting(placed):
        yield placed


class _Noting(TorchDispatchMode):  # type: ignore[misc]
    """This mode notes each op below autograd.

    An op on the CPU is the model's if it works on weights, or on what has come from the GPU.
    Any other prepares the input.
    """

    def __init__(self, placed: PlacedOps) -> None:
        super().__init__()
        self._placed = placed
        self._of_model: dict[int, Any] = {}  # tensors on the CPU, held so that their ids stay

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        given = _tensors((args, kwargs))
        made = _tensors(result)
        is_of_model = any(map(self._is_of_model, given))
        if is_of_model:
            self._of_model.update({id(one): one for one in made if one.device.type == "cpu"})
        if not _is_work(function):
            return result
        name = function.overloadpacket.__name__
        if any(tensor.device.type != "cpu" for tensor in (*given, *made)):
            self._placed.note_on_gpu(_with_backend(name, args))
        elif is_of_model:
            self._placed.note_on_host(name, max(tensor.numel() for tensor in (*given, *made)))
        return result

    def _is_of_model(self, tensor: Any) -> bool:
        return tensor.device.type != "cpu" or tensor.requires_grad or id(tensor) in self._of_model


def _tensors(values: Any) -> list[Any]:
    return [value for value in tree_flatten(values)[0] if isinstance(value, torch.Tensor)]


def _is_work(function: Any) -> bool:
    schema = function._schema
    aliases = [returned.alias_info for returned in schema.returns]
    is_view = any(alias and not alias.is_write for alias in aliases)
    return not (is_view or function.overloadpacket.__name__.startswith(_NOT_WORK))


def _with_backend(name: str, arguments: Any) -> str:
    """Other ops have the library in their names, but a convolution chooses it further down."""
    if name == "convolution" and "Cudnn" in str(torch._C._select_conv_backend(*arguments)):
        return "cudnn_convolution"
    return name
