"""The standard benchmark in JAX. It has no autocast, so weights and inputs are cast by hand."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..sizes import HEADS, LEARNING_RATE, NORMS, OUTPUTS, Size

DTYPES = {"fp32": jnp.float32, "fp16": jnp.float16, "bf16": jnp.bfloat16}
LOSS_SCALE = 1024.0


def convolved(features: Any, kernel: Any, stride: int = 1) -> Any:
    return jax.lax.conv_general_dilated(
        features,
        kernel,
        (stride, stride),
        "SAME",
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=features.shape[-1] // kernel.shape[-2],
    )


def _upsampled(features: Any, kernel: Any) -> Any:
    batch, height, width, channels = features.shape
    larger = (batch, 2 * height, 2 * width, channels)
    return jax.image.resize(convolved(features, kernel), larger, "bilinear")


def normalized(features: Any, pair: Any) -> Any:
    exact = features.astype(jnp.float32)  # statistics need it, as in the other frameworks
    standard = (exact - exact.mean((0, 1, 2))) * jax.lax.rsqrt(exact.var((0, 1, 2)) + 1e-3)
    return standard.astype(features.dtype) * (1 + pair[0]) + pair[1]


def _attended(tokens: Any, matrix: Any) -> Any:
    batch, length, width = tokens.shape
    heads = (tokens @ matrix[:, width:]).reshape(batch, length, 3, HEADS, width // HEADS)
    query, key, value = heads.transpose(2, 0, 3, 1, 4)
    weights = jax.nn.softmax(query @ key.swapaxes(-1, -2) * (width // HEADS) ** -0.5)
    return (weights @ value).swapaxes(1, 2).reshape(tokens.shape) @ matrix[:, :width]


def step(name: str, size: Size, precision: str) -> Callable[[], Any]:
    shape, width, depth = size
    # For each workload: a layer, the shape of its weights, and how many such layers there are.
    bodies: dict[str, tuple[Callable[[Any, Any], Any], tuple[int, ...], int]] = {
        "dense": (lambda x, w: jax.nn.relu(x @ w), (width, width), depth),
        "conv": (lambda x, w: jax.nn.relu(convolved(x, w)), (3, 3, width, width), depth),
        "depthwise": (lambda x, w: jax.nn.relu(convolved(x, w)), (3, 3, 1, width), depth),
        "upsample": (_upsampled, (1, 1, width, width), 1),
        "norm": (normalized, (2, width), NORMS),
        "attention": (_attended, (width, 4 * width), 1),
    }
    layer, weight_shape, count = bodies[name]
    random = np.random.RandomState(0)
    dtype = DTYPES[precision]
    scale = LOSS_SCALE if precision == "fp16" else 1.0

    def drawn(shape: tuple[int, ...], spread: float) -> Any:
        return jnp.asarray((random.standard_normal(shape) * spread).astype("float32"))

    def objective(weights: Any, features: Any, targets: Any) -> Any:
        features = features.astype(dtype)
        for own in weights[:-1]:
            features = layer(features, own.astype(dtype))
        pooled = features.mean(tuple(range(1, features.ndim - 1)))
        outputs = (pooled @ weights[-1].astype(dtype)).astype(jnp.float32)
        return jnp.square(outputs - targets).mean() * scale

    def update(weights: Any, *batch: Any) -> Any:
        loss, gradients = jax.value_and_grad(objective)(weights, *batch)
        return [w - LEARNING_RATE / scale * g for w, g in zip(weights, gradients)], loss / scale

    shapes = [*[weight_shape] * count, (width, OUTPUTS)]
    weights = [drawn(own, float(np.prod(own[:-1])) ** -0.5) for own in shapes]
    batch = (drawn(shape, 1), drawn((shape[0], OUTPUTS), 1))
    compiled = jax.jit(update)

    def train() -> Any:
        weights[:], loss = compiled(weights, *batch)
        return loss

    return train
