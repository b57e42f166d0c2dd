"""A PyTorch loop under autocast. Arguments: the wait for a batch, and the scale of the data."""

import sys
import time

import torch


class Data(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            time.sleep(float(sys.argv[1]))
            yield torch.randn(8, 16) * float(sys.argv[2])


model = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for batch in torch.utils.data.DataLoader(Data(), batch_size=None):
    optimizer.zero_grad()
    with torch.autocast("cpu", dtype=torch.bfloat16):
        loss = model(batch).float().square().mean()
    loss.backward()
    optimizer.step()
