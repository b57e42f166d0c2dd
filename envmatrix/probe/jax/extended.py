"""The extended workloads, in JAX."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..sizes import EXPANSION, LEARNING_RATE, OUTPUTS, ExtendedSize
from ..training import Unsupported
from .benchmark import DTYPES, LOSS_SCALE, convolved, normalized


def _mobile_shapes(size: ExtendedSize) -> list[tuple[int, ...]]:
    width = size.width
    wide = EXPANSION * width
    filters = [(1, 1, size.shape[-1], wide), (5, 5, 1, wide), (3, 3, 1, 2 * wide)]
    gates = [(2 * wide, width), (width, 2 * wide)]
    scales = [(2, wide), (2, wide), (2, 2 * wide), (2, width)]
    return [*filters, *gates, (1, 1, 2 * wide, width), *scales]


def _mobile(images: Any, weights: list[Any]) -> Any:
    expand, strided, doubling, squeeze, excite, project, *scales = weights
    features = jax.nn.swish(normalized(convolved(images, expand), scales[0]))
    features = jax.nn.swish(normalized(convolved(features, strided, stride=2), scales[1]))
    features = jax.nn.swish(normalized(convolved(features, doubling), scales[2]))
    gates = jax.nn.sigmoid(jax.nn.swish(features.mean((1, 2)) @ squeeze) @ excite)
    features = convolved(features * gates[:, None, None], project)
    return normalized(features, scales[3]).mean((1, 2))


def _stem(images: Any, weights: list[Any]) -> Any:
    return jax.nn.relu(convolved(images, weights[0], stride=2)).mean((1, 2))


def _lstm(sequences: Any, weights: list[Any]) -> Any:
    of_input, of_state = weights

    def cell(carried: Any, projected: Any) -> Any:
        state, memory = carried
        keep, write, read, news = jnp.split(projected + state @ of_state, 4, axis=-1)
        memory = jax.nn.sigmoid(keep) * memory + jax.nn.sigmoid(write) * jnp.tanh(news)
        return (jax.nn.sigmoid(read) * jnp.tanh(memory), memory), None

    zeros = jnp.zeros((len(sequences), len(of_state)), sequences.dtype)
    (state, _), _ = jax.lax.scan(cell, (zeros, zeros), sequences.swapaxes(0, 1) @ of_input)
    return state


def step(name: str, size: ExtendedSize, precision: str) -> Callable[[], Any]:
    if name == "fit":
        raise Unsupported("fit is Keras's, so it needs a TensorFlow stack")
    features, width = size.shape[-1], size.width
    # For each workload: its layers, and the shapes of their weights.
    bodies: dict[str, tuple[Callable[[Any, list[Any]], Any], list[tuple[int, ...]]]] = {
        "mobile": (_mobile, _mobile_shapes(size)),
        "stem": (_stem, [(7, 7, features, width)]),
        "embedding": (lambda rows, _: rows.mean(1), []),
        "lstm": (_lstm, [(features, 4 * width), (width, 4 * width)]),
    }
    body, shapes = bodies[name]
    random = np.random.RandomState(0)
    dtype = DTYPES[precision]
    scale = LOSS_SCALE if precision == "fp16" else 1.0
    rate = LEARNING_RATE / scale

    def drawn(shape: tuple[int, ...], spread: float) -> Any:
        return jnp.asarray((random.standard_normal(shape) * spread).astype("float32"))

    def objective(weights: list[Any], inputs: Any, targets: Any) -> Any:
        *own, head = (weight.astype(dtype) for weight in weights)
        outputs = (body(inputs.astype(dtype), own) @ head).astype(jnp.float32)
        return jnp.square(outputs - targets).mean() * scale

    def update(weights: list[Any], *batch: Any) -> Any:
        loss, gradients = jax.value_and_grad(objective)(weights, *batch)
        return [w - rate * g for w, g in zip(weights, gradients)], loss / scale

    def update_rows(weights: list[Any], tokens: Any, targets: Any) -> Any:
        """Only the rows that were looked up get a gradient."""
        head, table = weights
        loss, (of_head, of_rows) = jax.value_and_grad(objective, (0, 1))(
            [head], table[tokens], targets
        )
        return [head - rate * of_head[0], table.at[tokens].add(-rate * of_rows)], loss / scale

    weights = [drawn(own, float(np.prod(own[:-1])) ** -0.5) for own in (*shapes, (width, OUTPUTS))]
    if name == "embedding":
        weights.append(drawn((size.words, width), 1))
        inputs = jnp.asarray(random.randint(size.words, size=size.shape))
        compiled = jax.jit(update_rows, donate_argnums=0)  # or the table would be copied
    else:
        inputs = drawn(size.shape, 1)
        compiled = jax.jit(update)
    targets = drawn((size.shape[0], OUTPUTS), 1)

    def train() -> Any:
        weights[:], loss = compiled(weights, inputs, targets)
        return loss

    return train
