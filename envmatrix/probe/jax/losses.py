"""Finding the loss among what a JAX update returns, without waiting for the device."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any, Tuple, Union

import jax
import jax.numpy as jnp
import numpy as np

Path = Tuple[Union[int, str], ...]

_NAMES = ("loss", "train_loss", "training_loss", "total_loss", "train/loss")


def path_of_loss(result: Any, arguments: tuple[Any, ...], shapes: Collection[Any]) -> Path | None:
    """Where the result has a value that is named as a loss, or else its first bare number.

    A loss has one of the `shapes`. What has the form of the argument in its place is new state.
    """
    forms = [_form(argument) for argument in arguments if type(argument) is tuple]
    candidates = [
        path
        for path, value in _parts(result, (), forms)
        if _is_float_array(value) and value.shape in shapes
    ]
    named = [path for path in candidates if path and isinstance(path[-1], str)]
    bare = [
        path for path in candidates if _form(at(result, path)) != _form(at(arguments, path or (0,)))
    ]
    return next(iter(named + bare), None)


def at(nest: Any, path: Path) -> Any:
    """What is at a path, or None if nothing is."""
    for key in path:
        if isinstance(nest, Mapping):
            nest = nest.get(key)
        elif isinstance(key, str):
            nest = getattr(nest, key, None)
        else:
            nest = nest[key] if type(nest) in (tuple, list) and key < len(nest) else None
    return nest


def _parts(nest: Any, path: Path, states: list[Any]) -> Iterator[tuple[Path, Any]]:
    """All that plain tuples hold. Any other container may be state, so only a name counts there."""
    if type(nest) is tuple:
        if _form(nest) not in states:
            for position, part in enumerate(nest):
                yield from _parts(part, (*path, position), states)
    elif isinstance(nest, (Mapping, tuple)):
        yield from (((*path, name), at(nest, (name,))) for name in _NAMES)
    else:
        yield path, nest


def _form(nest: Any) -> list[Any]:
    """The shapes of the floats in it."""
    leaves = jax.tree_util.tree_leaves(nest)
    return [np.shape(leaf) for leaf in leaves if isinstance(leaf, float) or _is_float_array(leaf)]


def _is_float_array(value: Any) -> bool:
    is_array = isinstance(value, (jax.Array, np.ndarray, np.generic))
    return is_array and bool(jnp.issubdtype(value.dtype, jnp.floating))
