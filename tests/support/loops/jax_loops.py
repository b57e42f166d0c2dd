"""Ways to write a JAX loop. Those that train take STEPS steps, and return each one's loss."""

import functools
import inspect

import jax
import jax.numpy as jnp
import numpy as np

STEPS = 4
INPUTS = np.linspace(-1, 1, 64, dtype="float32").reshape(8, 8)
WEIGHTS = (np.ones((8, 1), "float32"), np.float32(0.5))


def predict(weights, inputs):
    matrix, bias = weights
    return inputs @ matrix.astype(inputs.dtype) + bias


def loss_of(weights, inputs):
    return jnp.square(predict(weights, inputs)).mean()


def moved(weights, gradients):
    return jax.tree_util.tree_map(lambda weight, slope: weight - 0.1 * slope, weights, gradients)


def update(weights, inputs):
    loss, gradients = jax.value_and_grad(loss_of)(weights, inputs)
    return moved(weights, gradients), loss


def train(step, weights=WEIGHTS, inputs=INPUTS):
    losses = []
    for _ in range(STEPS):
        weights, loss = step(weights, inputs)
        losses.append(float(loss.mean()))
    return losses


def among_others():
    """It also compiles functions that initialize, make data and evaluate, and donates its state."""
    weights = jax.jit(lambda: (INPUTS @ INPUTS[:, :1], jnp.zeros(())))()
    augment = jax.jit(jnp.flip)
    evaluate = jax.jit(loss_of)
    step = jax.jit(update, donate_argnums=0)

    def whole(weights, inputs):
        evaluate(weights, inputs)
        return step(weights, augment(inputs))

    return train(whole, weights)


def in_bf16():
    return train(jax.jit(update), inputs=INPUTS.astype(jnp.bfloat16))


def with_metrics():
    @jax.jit
    def step(weights, inputs):
        weights, loss = update(weights, inputs)
        return weights, {"accuracy": loss * 0, "loss": loss}

    def whole(weights, inputs):
        weights, metrics = step(weights, inputs)
        return weights, metrics["loss"]

    return train(whole)


def without_loss():
    """Its bias is a number too, which is not to be taken for the loss."""
    step = jax.jit(lambda weights: update(weights, INPUTS)[0])
    weights = WEIGHTS
    for _ in range(STEPS):
        weights = step(weights)
    return [None] * STEPS


def nested():
    """The inner function was traced before, so the outer one's trace takes no gradient itself."""
    inner = jax.jit(update)
    jax.eval_shape(inner, WEIGHTS, INPUTS)
    return train(jax.jit(lambda weights, inputs: inner(weights, inputs)))


def jitted_each_time():
    return train(lambda weights, inputs: jax.jit(update)(weights, inputs))


def as_a_method():
    class Learner:
        @functools.partial(jax.jit, static_argnums=0)
        def step(self, weights, inputs):
            return update(weights, inputs)

    assert inspect.getattr_static(Learner.step, "lower")  # as isinstance looks for a protocol
    return train(Learner().step)


def ahead_of_time():
    step, evaluate = (jax.jit(own).lower(WEIGHTS, INPUTS) for own in (update, loss_of))
    evaluate.compile()(WEIGHTS, INPUTS)
    return train(step.compile())


def traced_before():
    """A function made of a jitted one is lowered as itself, and a cached trace is still known."""
    batched = jax.jit(jax.vmap(jax.jit(jnp.sum)))
    assert batched.lower(INPUTS).compile()(INPUTS).shape == (8,)
    jax.eval_shape(update, WEIGHTS, INPUTS)
    step = jax.jit(update)
    step.lower(WEIGHTS, INPUTS)
    return train(step)


def eager():
    return train(update)


def mapped():
    weights = tuple(weight[None] for weight in WEIGHTS)
    return train(jax.pmap(update), weights, INPUTS[None])


def two_updates():
    first = jax.jit(update)
    second = jax.jit(lambda weights: update(weights, INPUTS)[0])

    def whole(weights, inputs):
        weights, loss = first(weights, inputs)
        return second(weights), loss

    return train(whole)


def epoch(weights, inputs):
    return jax.lax.scan(update, weights, jnp.stack([inputs] * 5))


def scanned():
    return train(jax.jit(epoch))


def scanned_without_jit():
    train(epoch)


def predicting():
    augment = jax.jit(jnp.flip)
    model = jax.jit(predict)
    for _ in range(STEPS):
        model(WEIGHTS, augment(INPUTS))
