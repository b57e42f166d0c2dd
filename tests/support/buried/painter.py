"""A PyTorch decoder of 20-odd layers."""

import torch
from torch import nn


def model():
    def block(a, b):
        return [nn.Conv2d(a, b, 3, padding=1, bias=False), nn.BatchNorm2d(b), nn.ReLU(inplace=True)]

    net = nn.Sequential(
        *block(3, 4),
        *block(4, 4),
        nn.MaxPool2d(2),
        *block(4, 8),
        *block(8, 8),
        *block(8, 4),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        *block(4, 4),
        nn.Dropout2d(0.1),
        nn.Conv2d(4, 3, 1),
    )
    net.example_input_array = torch.zeros(1, 3, 8, 8)
    return net
