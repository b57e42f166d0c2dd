"""An ordinary JAX script, which knows nothing of envmatrix."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np


def objective(weights: Any, inputs: Any) -> Any:
    outputs = jax.nn.relu(inputs @ weights[0]) @ weights[1]
    return ((outputs - inputs[:, :8]) ** 2).mean()


def update(weights: Any, inputs: Any) -> Any:
    loss, gradients = jax.value_and_grad(objective)(weights, inputs)
    return [own - 0.01 * gradient for own, gradient in zip(weights, gradients)], loss


step = jax.jit(update)
batch = jax.device_put(np.random.rand(32, 64).astype("float32"))
state = [jax.device_put(np.random.randn(64, width).astype("float32") / 8) for width in (64, 8)]
for _ in range(1_000_000):
    state, last_loss = step(state, batch)
