"""Real models as workloads, with random weights and data, and the sizes of their Keras twins."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Tuple

import torch
from torch import nn

from ..sizes import HEADS

ModelParts = Tuple[Any, Tuple[Any, Any]]  # a model, and its inputs and labels

_CLASSES = 1000


def _convolved(inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class _Bottleneck(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _convolved(inputs, width, 1),
            nn.ReLU(inplace=True),
            _convolved(width, width, 3, stride),
            nn.ReLU(inplace=True),
            _convolved(width, 4 * width, 1),
        )
        is_same_shape = inputs == 4 * width
        self.shortcut = nn.Identity() if is_same_shape else _convolved(inputs, 4 * width, 1, stride)

    def forward(self, features: Any) -> Any:
        return (self.body(features) + self.shortcut(features)).relu_()


def _resnet_50(place: str, *, is_large: bool, batch_size: int | None) -> ModelParts:
    side, usual = (224, 32) if is_large else (32, 2)
    batch = batch_size or usual
    layers = [_convolved(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, padding=1)]
    inputs = 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            layers.append(_Bottleneck(inputs, width, 2 if width > 64 and not block else 1))
            inputs = 4 * width
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, _CLASSES)]
    images = torch.rand(batch, side, side, 3, device=place).permute(0, 3, 1, 2)
    labels = torch.randint(_CLASSES, (batch,), device=place)
    return nn.Sequential(*layers).to(place), (images, labels)


def _transformer(place: str, *, is_large: bool, batch_size: int | None) -> ModelParts:
    """An encoder of six of PyTorch's own blocks, with the attention that the release chooses."""
    usual, length, width, words = (32, 256, 512, 8192) if is_large else (2, 16, 64, 256)
    batch = batch_size or usual
    blocks = [
        nn.TransformerEncoderLayer(
            width, HEADS, 4 * width, dropout=0.0, batch_first=True, norm_first=True
        )
        for _ in range(6)
    ]
    model = nn.Sequential(
        nn.Embedding(words, width),
        *blocks,
        nn.LayerNorm(width),
        nn.Flatten(0, 1),
        nn.Linear(width, words),
    )
    tokens = torch.randint(words, (batch, length), device=place)
    return model.to(place), (tokens, torch.randint(words, (batch * length,), device=place))


# Those of `MODELS` in model/choices.py that PyTorch has too.
MODELS: dict[str, Callable[..., ModelParts]] = {
    "resnet-50": _resnet_50,
    "transformer": _transformer,
}
