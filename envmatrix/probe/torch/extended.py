"""The extended workloads, in PyTorch."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn

from ..sizes import EXPANSION, OUTPUTS, ExtendedSize
from ..training import Unsupported
from .benchmark import Cast


class _SqueezeExcite(nn.Module):  # type: ignore[misc]
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.gates = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(channels, squeezed, 1),
            nn.SiLU(),
            nn.Conv2d(squeezed, channels, 1),
            nn.Sigmoid(),
        )

    def forward(self, features: Any) -> Any:
        return features * self.gates(features)


class _MeanEmbedding(nn.Module):  # type: ignore[misc]
    def __init__(self, size: ExtendedSize) -> None:
        super().__init__()
        self.table = nn.Embedding(size.words, size.width, sparse=True)

    def forward(self, tokens: Any) -> Any:
        return self.table(tokens).mean(1)


class _LastState(nn.Module):  # type: ignore[misc]
    def __init__(self, size: ExtendedSize) -> None:
        super().__init__()
        self.cast = Cast()  # it chooses its kernel by its input's dtype, before autocast acts
        self.lstm = nn.LSTM(size.shape[-1], size.width, batch_first=True)

    def forward(self, sequences: Any) -> Any:
        return self.lstm(self.cast(sequences))[0][:, -1]


def build(name: str, size: ExtendedSize, place: str) -> tuple[Any, tuple[Any, Any]]:
    """A model, and its inputs and targets."""
    if name == "fit":
        raise Unsupported("fit is Keras's, so it needs a TensorFlow stack")
    if name == "embedding":
        inputs = torch.randint(size.words, size.shape, device=place)
    else:
        inputs = torch.randn(size.shape, device=place)
    if len(size.shape) == 4:
        inputs = inputs.permute(0, 3, 1, 2)  # the channels stay last in memory
    model = nn.Sequential(_BODIES[name](size), nn.Linear(size.width, OUTPUTS)).to(place)
    return model, (inputs, torch.rand(size.shape[0], OUTPUTS, device=place))


def _mobile(size: ExtendedSize) -> Any:
    wide = EXPANSION * size.width

    def normalized(convolution: Any) -> Any:
        return nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), nn.SiLU())

    return nn.Sequential(
        normalized(nn.Conv2d(size.shape[-1], wide, 1, bias=False)),
        normalized(nn.Conv2d(wide, wide, 5, stride=2, padding=2, groups=wide, bias=False)),
        normalized(nn.Conv2d(wide, 2 * wide, 3, padding=1, groups=wide, bias=False)),
        _SqueezeExcite(2 * wide, size.width),
        nn.Conv2d(2 * wide, size.width, 1, bias=False),
        nn.BatchNorm2d(size.width),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )


def _stem(size: ExtendedSize) -> Any:
    convolution = nn.Conv2d(size.shape[-1], size.width, 7, stride=2, padding=3)
    return nn.Sequential(convolution, nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())


_BODIES: dict[str, Any] = {
    "mobile": _mobile,
    "stem": _stem,
    "embedding": _MeanEmbedding,
    "lstm": _LastState,
}
