"""Loops written with Flax, Equinox and Optax. Each takes STEPS steps, and returns their losses."""

import equinox as eqx
import jax
import optax
from flax import linen, nnx
from flax.training.train_state import TrainState
from jax_loops import INPUTS, STEPS


def adam():
    """Its state has bare numbers, as a loss is."""
    return optax.inject_hyperparams(optax.adam)(learning_rate=0.01)


def with_linen():
    model = linen.Dense(1)
    weights = jax.jit(model.init)(jax.random.PRNGKey(0), INPUTS)
    state = TrainState.create(apply_fn=model.apply, params=weights, tx=adam())

    @jax.jit
    def step(state):
        measure = jax.value_and_grad(lambda own: optax.l2_loss(model.apply(own, INPUTS)).mean())
        loss, gradients = measure(state.params)
        return state.apply_gradients(grads=gradients), loss

    losses = []
    for _ in range(STEPS):
        state, loss = step(state)
        losses.append(float(loss))
    return losses


def with_nnx():
    model = nnx.Linear(8, 1, rngs=nnx.Rngs(0))
    mean = nnx.metrics.Average()

    @nnx.jit
    def step(model, mean):
        loss, gradients = nnx.value_and_grad(lambda own: optax.l2_loss(own(INPUTS)).mean())(model)
        weights = nnx.state(model)
        nnx.update(model, jax.tree.map(lambda old, slope: old - 0.1 * slope, weights, gradients))
        mean.update(values=loss)
        return loss

    return [float(step(model, mean)) for _ in range(STEPS)]


def with_equinox():
    model = eqx.nn.Linear(8, 1, key=jax.random.PRNGKey(0))
    optimizer = adam()
    state = optimizer.init(model)

    @eqx.filter_jit
    def step(model, state):
        measure = eqx.filter_value_and_grad(lambda own: optax.l2_loss(jax.vmap(own)(INPUTS)).mean())
        loss, gradients = measure(model)
        changes, state = optimizer.update(gradients, state)
        return eqx.apply_updates(model, changes), state, loss

    losses = []
    for _ in range(STEPS):
        model, state, loss = step(model, state)
        losses.append(float(loss))
    return losses
