"""The models of the standard benchmark, in PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from ..sizes import HEADS, NORMS, OUTPUTS, Size


class _SelfAttention(nn.Module):  # type: ignore[misc]
    """This is written out, as PyTorch's own attention chooses another algorithm in each release."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)

    def forward(self, tokens: Any) -> Any:
        batch, length, width = tokens.shape
        heads = self.project(tokens).reshape(batch, length, 3, HEADS, width // HEADS)
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        weights = (query @ key.transpose(-1, -2) * (width // HEADS) ** -0.5).softmax(-1)
        return self.merge((weights @ value).transpose(1, 2).reshape(batch, length, width)).mean(1)


class Cast(nn.Module):  # type: ignore[misc]
    """This layer casts to autocast's dtype, as the layers before a normalization would.

    Autocast itself leaves normalization in the dtype of its input.
    """

    def forward(self, features: Any) -> Any:
        return features.to((features.new_ones(1, 1) @ features.new_ones(1, 1)).dtype)


def build(name: str, size: Size, place: str) -> tuple[Any, tuple[Any, Any]]:
    """A model, and its inputs and targets."""
    shape, width, depth = size

    def stacked(layer: Any, *arguments: int, **named: int) -> list[Any]:
        return [part for _ in range(depth) for part in (layer(*arguments, **named), nn.ReLU())]

    bodies: dict[str, Callable[[], list[Any]]] = {
        "dense": lambda: stacked(nn.Linear, width, width),
        "conv": lambda: stacked(nn.Conv2d, width, width, 3, padding=1),
        "depthwise": lambda: stacked(nn.Conv2d, width, width, 3, padding=1, groups=width),
        "upsample": lambda: [
            nn.Conv2d(width, width, 1),
            nn.Upsample(scale_factor=2, mode="bilinear", align_corners=False),
        ],
        "norm": lambda: [Cast(), *(nn.BatchNorm2d(width) for _ in range(NORMS))],
        "attention": lambda: [_SelfAttention(width)],
    }
    body = bodies[name]()
    inputs = torch.randn(shape, device=place)
    if len(shape) == 4:
        body += [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
        inputs = inputs.permute(0, 3, 1, 2)  # the channels stay last in memory
    model = nn.Sequential(*body, nn.Linear(width, OUTPUTS)).to(place)
    return model, (inputs, torch.rand(shape[0], OUTPUTS, device=place))
