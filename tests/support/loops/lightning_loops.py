"""A loop of Lightning, which compiles a Module in a way of its own."""

import lightning
import torch
from torch_loops import INPUTS, STEPS, Compiler, network, sgd


def compiled():
    """Each step accumulates two batches, whose loss is always 1."""

    class Learner(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = network()

        def training_step(self, batch):
            return self.network(batch).mean() * 0 + 1

        def configure_optimizers(self):
            return sgd(self)

    compiler = Compiler()
    trainer = lightning.Trainer(max_steps=STEPS, accumulate_grad_batches=2, barebones=True)
    trainer.fit(torch.compile(Learner(), backend=compiler), torch.utils.data.DataLoader(INPUTS))
    return compiler.graphs
