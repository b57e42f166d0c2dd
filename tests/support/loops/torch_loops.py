"""Ways to write a PyTorch loop. Those that train take STEPS steps, and return each one's loss."""

import copy
import io

import torch
from torch import nn
from torch.nn.functional import mse_loss

STEPS = 4
INPUTS = torch.linspace(-1, 1, 64).reshape(8, 8)
TARGETS = torch.ones(8, 1)


def network():
    return nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 1))


def train(model, optimizer, forward=None):
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = mse_loss((forward or model)(INPUTS), TARGETS)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def sgd(model):
    return torch.optim.SGD(model.parameters(), 0.1)


def plain():
    model = network()
    with torch.no_grad():  # a validation before the training
        model(INPUTS)
    optimizer = torch.optim.AdamW(model.parameters())
    torch.optim.lr_scheduler.StepLR(optimizer, 1)
    return train(model, optimizer)


def to_numpy():
    """NumPy has no bf16, so this fails unless it gets what it was written for."""
    model = network()
    model(INPUTS).detach().numpy()
    return train(model, sgd(model))


def fused():
    model = network()
    return train(model, torch.optim.Adam(model.parameters(), fused=True))


class Sign(torch.optim.Optimizer):
    def __init__(self, weights):
        super().__init__(weights, {})

    @torch.no_grad()
    def step(self):
        for weight in self.param_groups[0]["params"]:
            weight -= 0.01 * weight.grad.sign()


def third_party():
    model = network()
    return train(model, Sign(model.parameters()))


def wrapped():
    class Twice(torch.optim.SGD):
        def step(self):
            super().step()
            inner.step()

    model = network()
    inner = sgd(model)
    return train(model, Twice(model.parameters(), 0.01))


def copied():
    model = network()
    saved = io.BytesIO()
    torch.save((model, sgd(model)), saved)
    assert b"envmatrix" not in saved.getvalue()
    return train(*copy.deepcopy((model, sgd(model))))


def lbfgs():
    model = network()
    optimizer = torch.optim.LBFGS(model.parameters(), lr=0.01, max_iter=3)

    def closure():
        optimizer.zero_grad()
        loss = mse_loss(model(INPUTS), TARGETS)
        loss.backward()
        return loss

    return [optimizer.step(closure).item() for _ in range(STEPS)]


def two_optimizers():
    models = [network(), network()]
    optimizers = [sgd(model) for model in models]
    losses = []
    for _ in range(STEPS):
        for model, optimizer in zip(models, optimizers, strict=True):
            losses.append(mse_loss(model(INPUTS), TARGETS))
            losses[-1].backward()
            optimizer.step()
    return [loss.item() for loss in losses[::2]]


def accumulating():
    model = network()
    optimizer = sgd(model)
    losses = []
    for _ in range(STEPS):
        losses.append(mse_loss(model(INPUTS), TARGETS).item())
        for inputs, targets in zip(INPUTS.chunk(2), TARGETS.chunk(2), strict=True):
            (mse_loss(model(inputs), targets) / 2).backward()
        optimizer.step()
    return losses


def by_hand():
    model = network()

    class Manual:
        zero_grad = model.zero_grad

        def step(self):
            for weight in model.parameters():
                weight.data -= 0.1 * weight.grad

    return train(model, Manual())


def skipping():
    """The gradients overflow, so the scaler skips every step."""
    model = network()
    optimizer = sgd(model)
    scaler = torch.amp.GradScaler("cpu")
    losses = []
    for _ in range(STEPS):
        with torch.autocast("cpu", dtype=torch.float16):
            loss = 1000 * mse_loss(model(INPUTS), TARGETS)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    assert scaler.get_scale() == (2.0 ** (16 - STEPS) if scaler.is_enabled() else 1)
    return losses


def autocast():
    model = network()

    def forward(inputs):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return model(inputs).float()

    return train(model, sgd(model), forward)


def cast():
    early = INPUTS.bfloat16()
    model = network().to(torch.bfloat16)
    return train(model, sgd(model), lambda x: (model(early) + model(x.bfloat16())).float())


def made_in_half():
    model = nn.Linear(8, 1, dtype=torch.bfloat16)
    return train(model, sgd(model), lambda inputs: model(inputs.bfloat16()).float())


def checkpointed():
    from torch.utils.checkpoint import checkpoint

    class Frugal(nn.Sequential):
        def forward(self, inputs):
            return checkpoint(self[1], self[0](inputs), use_reentrant=False)

    model = Frugal(nn.Linear(8, 8), network())
    return train(model, sgd(model))


def scripted():
    model = torch.jit.script(network())
    return train(model, sgd(model))


def predicting():
    model = network().eval()
    with torch.no_grad():
        for _ in range(STEPS):
            nn.Softmax(0)(model(INPUTS))


class Compiler:
    """This backend notes each graph that it is given."""

    def __init__(self):
        self.graphs = []

    def __call__(self, graph, inputs):
        self.graphs.append([node.op for node in graph.graph.nodes])
        return graph.forward


def compiled_model():
    compiler = Compiler()
    model = network()
    train(model, sgd(model), torch.compile(model, backend=compiler, fullgraph=True))
    return compiler.graphs


def compiled_layers():
    """More layers than the compiler keeps versions of one function, and each breaks the graph."""

    class Breaking(nn.Linear):
        def forward(self, inputs):
            print(end="")
            return super().forward(inputs)

    compiler = Compiler()
    model = nn.Sequential(*(Breaking(8, 8) for _ in range(10)), nn.Linear(8, 1))
    model[0].compile(backend=compiler)
    train(model, sgd(model), torch.compile(model, backend=compiler))
    return compiler.graphs


def compiled_step():
    compiler = Compiler()
    model = network()
    optimizer = torch.optim.Adam(model.parameters())

    @torch.compile(backend=compiler)
    def step():
        optimizer.zero_grad()
        mse_loss(model(INPUTS), TARGETS).backward()
        optimizer.step()

    for _ in range(STEPS):
        step()
    return compiler.graphs


def compiled_optimizer():
    compiler = Compiler()
    model = network()
    optimizer = Sign(model.parameters())
    optimizer.step = torch.compile(optimizer.step, backend=compiler, fullgraph=True)
    train(model, optimizer)
    return compiler.graphs


def compiled_autocast():
    model = network()

    @torch.compile(backend="aot_eager", fullgraph=True)
    def forward(inputs):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return model(inputs)

    train(model, sgd(model), lambda inputs: forward(inputs).float())
    return str(forward(INPUTS).dtype)


def compiled_predicting():
    model = torch.compile(network(), backend="eager")
    with torch.no_grad():
        for _ in range(STEPS):
            model(INPUTS)
