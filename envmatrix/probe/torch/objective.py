"""From a user's Module and a batch to a loss, whether the Module computes it or not."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

import torch

from ..training import Unsupported
from .batches import tensors_in

_TARGET_KEYS = ("labels", "label", "label_ids", "targets", "target")


class Objective:
    """An objective calls a Module as its `forward` asks to be called, and finds the loss."""

    def __init__(self, model: Any) -> None:
        self._model = model
        named = _named_parameters(model.forward)
        self._names = {parameter.name for parameter in named}
        self._required = [p.name for p in named if p.default is p.empty]
        # Hugging Face's models know their task's loss, such as that of predicting the next token.
        self._takes_labels = "labels" in self._names and hasattr(model, "config")

    def forward(self, batch: Any) -> tuple[Any, Any]:
        """The Module's outputs, and the targets that they are to be compared with, if any."""
        if isinstance(batch, dict):
            targets = next((batch[key] for key in _TARGET_KEYS if key in batch), None)
            return self._forward_by_name(batch, targets)
        if len(batch) in (1, len(self._required)):
            return self._model(*batch), None
        *inputs, targets = batch
        if len(inputs) == 1 and isinstance(inputs[0], dict):
            return self._forward_by_name(inputs[0], targets)
        if self._takes_labels:
            return self._model(*inputs, labels=targets), None
        return self._model(*inputs), targets

    def _forward_by_name(self, batch: dict[str, Any], targets: Any) -> tuple[Any, Any]:
        if not self._names:  # a wrapper, such as that of torch.compile
            return self._model(**batch), targets
        # A data set often has more columns than the Module takes, such as the text itself.
        given = {name: value for name, value in batch.items() if name in self._names}
        if not given:
            return self._model(batch), targets
        if self._takes_labels:
            given["labels"] = targets
        return self._model(**given), targets


def loss_of(outputs: Any, targets: Any) -> Any:
    """The loss that the Module computed, or else one that fits the targets."""
    own = outputs.get("loss") if isinstance(outputs, Mapping) else getattr(outputs, "loss", None)
    if own is not None:
        return own.float().mean()
    tensors = list(tensors_in(getattr(outputs, "logits", outputs)))
    if targets is None or not any(tensor.dim() for tensor in tensors):
        return _sum_of_losses(tensors)
    predicted = next(tensor for tensor in tensors if tensor.dim()).float()
    if targets.is_floating_point():
        return torch.nn.functional.mse_loss(predicted, targets)
    if predicted.shape[:1] + predicted.shape[2:] != targets.shape:  # the classes come last
        return torch.nn.functional.cross_entropy(predicted.flatten(0, -2), targets.flatten())
    return torch.nn.functional.cross_entropy(predicted, targets)


def _named_parameters(forward: Any) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(forward).parameters.values()
    except ValueError:  # TorchScript's methods have no signature
        return []
    return [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _sum_of_losses(tensors: list[Any]) -> Any:
    losses = [tensor.float() for tensor in tensors if not tensor.dim() and tensor.requires_grad]
    if not losses:
        raise Unsupported(
            "the Module returned no loss, and the batch has no targets for one: "
            "let dataset() give (inputs, targets), or dicts with labels"
        )
    return sum(losses[1:], losses[0])
