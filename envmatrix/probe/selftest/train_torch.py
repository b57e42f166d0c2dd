"""An ordinary PyTorch script, which knows nothing of envmatrix."""

import torch
from torch import nn

device = "cuda" if torch.cuda.is_available() else "cpu"
model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 8)).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
inputs = torch.rand(32, 64, device=device)
for _ in range(1_000_000):
    optimizer.zero_grad()
    loss = nn.functional.mse_loss(model(inputs), inputs[:, :8])
    loss.backward()
    optimizer.step()
