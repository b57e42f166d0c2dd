"""A JAX loop whose casts to bf16 are written into it, with a slow function for its batches."""

import time

import jax
import jax.numpy as jnp
import numpy as np


def get_batch():
    time.sleep(0.05)
    return np.ones((8, 16), "float32")


def loss_of(weights, batch):
    output = batch.astype(jnp.bfloat16) @ weights.astype(jnp.bfloat16)
    return jnp.mean(output.astype(jnp.float32) ** 2)


@jax.jit
def update(weights, batch):
    loss, gradient = jax.value_and_grad(loss_of)(weights, batch)
    return weights - 0.01 * gradient, loss


weights = jax.random.normal(jax.random.PRNGKey(0), (16, 16))
while True:
    weights, loss = update(weights, get_batch())
