"""Overruling the precision that a PyTorch script asks for.

Autocast and casts of a Module can be overruled. Weights that are made in half precision cannot.
"""

from __future__ import annotations

import functools
import inspect
import os
import tempfile
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import Any

import torch

HALVES: dict[str | None, Any] = {"fp16": torch.float16, "bf16": torch.bfloat16}
SCALER = getattr(getattr(torch, "amp", None), "GradScaler", None) or torch.cuda.amp.GradScaler

_autocast_dtypes: dict[str, Any] = {}  # by the kind of device


def install(precision: str | None) -> None:
    _watch_autocast(precision)
    if precision:
        _separate_compiler_cache(precision)
    if precision == "fp32":
        _disable_scalers()
        _keep_modules_wide()


def autocast_dtype(place: str) -> Any:
    """The dtype of the last autocast that was made for a kind of device, and enabled."""
    return _autocast_dtypes.get(place)


def is_autocast_on(place: str) -> bool:
    if hasattr(torch, "get_autocast_dtype"):  # since 2.4, which warns of the older names
        return bool(torch.is_autocast_enabled(place))
    return bool(torch.is_autocast_cpu_enabled() if place == "cpu" else torch.is_autocast_enabled())


def widened(nest: Any) -> Any:
    """The same nest of tensors, with those of half precision in fp32."""
    if torch.is_tensor(nest):
        return nest.float() if _is_half(nest.dtype) else nest
    if isinstance(nest, MutableMapping):  # in place, as Hugging Face's outputs are dataclasses too
        for name in list(nest):
            nest[name] = widened(nest[name])
    elif type(nest) in (tuple, list):
        return type(nest)([widened(part) for part in nest])
    elif isinstance(nest, tuple) and hasattr(nest, "_make"):
        return nest._make([widened(part) for part in nest])
    return nest


def _is_half(value: Any) -> bool:
    return value is torch.float16 or value is torch.bfloat16


def _watch_autocast(precision: str | None) -> None:
    original = torch.autocast.__init__
    signature = inspect.signature(original)

    @functools.wraps(original)
    def __init__(*given: Any, **named: Any) -> None:
        call = signature.bind(*given, **named)
        asked = call.arguments
        if precision == "fp32":
            asked["enabled"] = False
        elif precision and "dtype" in signature.parameters and _may_change(asked):
            asked["dtype"] = HALVES[precision]
        original(*call.args, **call.kwargs)
        # PyTorch itself turns it off where the device lacks the dtype.
        made = vars(given[0])
        if made.get("_enabled"):
            _autocast_dtypes[made["device"]] = made["fast_dtype"]

    torch.autocast.__init__ = __init__


def _may_change(asked: dict[str, Any]) -> bool:
    """Whether an autocast is one that takes effect, and not one that asks for fp32 by name."""
    has_device = asked["device_type"] == "cpu" or torch.cuda.is_available()
    is_half = asked.get("dtype") is None or _is_half(asked["dtype"])
    return bool(has_device and is_half and asked.get("enabled", True))


def _separate_compiler_cache(precision: str) -> None:
    """The cache knows a graph by what the script asked for, which is not what we let it have."""
    usual = Path(tempfile.gettempdir(), f"torchinductor_{os.environ.get('USER') or os.getuid()}")
    folder = Path(os.environ.get("TORCHINDUCTOR_CACHE_DIR") or usual)
    if folder.name != f"envmatrix-{precision}":  # as it is in a process that the script started
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder / f"envmatrix-{precision}")


def _disable_scalers() -> None:
    original = SCALER.__init__
    signature = inspect.signature(original)

    @functools.wraps(original)
    def __init__(*given: Any, **named: Any) -> None:
        call = signature.bind(*given, **named)
        call.arguments["enabled"] = False
        original(*call.args, **call.kwargs)

    SCALER.__init__ = __init__


def _keep_modules_wide() -> None:
    """A Module that is cast to half precision stays in fp32, and from then on so do tensors."""
    kind = torch.nn.Module
    original_to = kind.to

    def stay_wide(module: Any) -> Any:
        _keep_tensors_wide()
        return module.float()

    @functools.wraps(original_to)
    def to(module: Any, *given: Any, **named: Any) -> Any:
        if any(map(_is_half, (*given, *named.values()))):
            _keep_tensors_wide()
        return _with_wide_dtypes(original_to, module, *given, **named)

    kind.half = stay_wide
    kind.bfloat16 = stay_wide
    kind.to = to


@functools.lru_cache(maxsize=None)
def _keep_tensors_wide() -> None:
    """This is left until a Module is cast, since half weights would need their half inputs."""
    kind = torch.Tensor
    original_to = kind.to
    original_set_default = torch.set_default_dtype

    def to(tensor: Any, *given: Any, **named: Any) -> Any:
        return _with_wide_dtypes(original_to, tensor, *given, **named)

    kind.to = to
    kind.half = kind.float
    kind.bfloat16 = kind.float
    torch.set_default_dtype = functools.partial(_with_wide_dtypes, original_set_default)
    # For data that was cast earlier, or made in half precision.
    torch.nn.modules.module.register_module_forward_pre_hook(lambda _, inputs: widened(inputs))


def _with_wide_dtypes(function: Callable[..., Any], *given: Any, **named: Any) -> Any:
    wide = [torch.float32 if _is_half(value) else value for value in given]
    if _is_half(named.get("dtype")):
        named["dtype"] = torch.float32
    return function(*wide, **named)
