"""Many kinds of Module and op. Each name with "acme" in it, and each 1234, is the user's own."""

import torch
from torch import nn
from torch.nn import functional


class AcmeLinear(nn.Linear):
    """A subclass of one of PyTorch's Modules is the user's too."""


class AcmeNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.acme_eyes = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, bias=False),
            nn.BatchNorm2d(8),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
            nn.GroupNorm(2, 8),
            nn.ConvTranspose2d(8, 8, 2, stride=2),
            nn.Upsample(scale_factor=0.5),
        ).to(memory_format=torch.channels_last)
        self.acme_words = nn.Embedding(100, 8, sparse=True)
        self.acme_memory = nn.GRU(8, 4, batch_first=True, bidirectional=True)
        self.acme_mixer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.acme_head = AcmeLinear(8, 5)

    def forward(self, image, words):
        x = self.acme_eyes(image * torch.tensor([0.1234, 0.5, 0.25]).view(3, 1, 1))
        x = functional.interpolate(x, size=(2, 3), mode="bilinear").flatten(2).transpose(1, 2)
        text, _ = self.acme_memory(self.acme_words(words))
        x = self.acme_mixer(torch.cat([x, text], dim=1))[:, :6]
        x = torch.einsum("abc, abc -> ac", x, text)
        x += 1
        return self.acme_head(x)


def make_step(precision):
    net = AcmeNet()
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1234, momentum=0.5)
    loss_of = nn.CrossEntropyLoss(weight=torch.full((5,), 0.1234))

    def step():
        optimizer.zero_grad()
        with torch.autocast("cpu", dtype=torch.bfloat16, enabled=precision == "bf16"):
            logits = net(torch.ones(4, 3, 8, 8), torch.arange(24).view(4, 6) + 70)
        loss = loss_of(logits.float(), torch.tensor([1, 2, 3, 4]))
        loss.backward()
        optimizer.step()
        return loss

    return step
