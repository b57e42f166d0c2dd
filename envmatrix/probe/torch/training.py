"""Training steps for a torch Module."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from ..training import SYNTHETIC_BATCH, Feed, Training, Unsupported
from . import batches
from .objective import Objective, loss_of

_DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}


def step(model: Any, place: str, precision: str, rate: float) -> Callable[[Any], Any]:
    """Forward under autocast, loss, gradients and an SGD update, with loss scaling in fp16."""
    autocast = _autocast(place, precision)
    optimizer = torch.optim.SGD(model.parameters(), rate)
    if hasattr(getattr(torch, "amp", None), "GradScaler"):
        scaler = torch.amp.GradScaler(place, enabled=precision == "fp16")
    else:
        scaler = torch.cuda.amp.GradScaler(enabled=precision == "fp16" and place == "cuda")
    objective = Objective(model)

    def train(batch: Any) -> Any:
        optimizer.zero_grad(set_to_none=True)
        with autocast:
            outputs, targets = objective.forward(batch)
        loss = loss_of(outputs, targets)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        return loss

    return train


def of_workload(module: ModuleType, place: str, precision: str, batch_size: int | None) -> Training:
    model = module.model()
    if not isinstance(model, torch.nn.Module):
        raise Unsupported("in a PyTorch stack, model() must return a torch Module")
    train = step(model.to(place).train(), place, precision, 1e-3)
    if hasattr(module, "dataset"):
        feed = Feed(module.dataset(), lambda batch: batches.on_device(batch, place))
        return Training(lambda: train(next(feed)), batches.size_of(feed.last), feed)
    if not hasattr(model, "example_input_array"):
        raise Unsupported(
            "a Module does not know its input's shape: "
            "give the workload a dataset(), or the Module an example_input_array"
        )
    example = batches.as_tensor(model.example_input_array, place)
    size = batch_size or SYNTHETIC_BATCH
    inputs = batches.resized(example, size)
    if inputs.is_floating_point():
        inputs = torch.rand_like(inputs)
    with torch.no_grad():
        targets = torch.rand_like(next(batches.tensors_in(model(inputs))))
    return Training(lambda: train([inputs, targets]), size)


def _autocast(place: str, precision: str) -> Any:
    """Where it lacks a dtype, PyTorch only warns, and goes on in fp32."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        dtype = _DTYPES.get(precision, torch.bfloat16 if place == "cpu" else torch.float16)
        autocast = torch.autocast(place, dtype=dtype, enabled=precision in _DTYPES)
    if any("isabling" in str(warning.message) for warning in said):
        raise Unsupported(f"this release has no {precision} autocast on the {place.upper()}")
    return autocast
