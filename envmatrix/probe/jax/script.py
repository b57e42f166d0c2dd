"""The hooks for an unmodified JAX script, from 0.4.23 to today's.

JAX has no optimizer of its own to watch, and Flax, Equinox and Optax all come down to its
transformations. So those are wrapped, and `programs.py` tells an update from other functions.
No precision can be imposed: each cast is written into the script.
"""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Callable
from contextlib import suppress
from types import MethodType
from typing import Any

from jax.tree_util import tree_leaves

from ..scripts import saving, steps
from ..scripts.distributing import on_all_devices
from ..scripts.hooks import harmless, when_imported, wrap
from . import memory_cap
from .programs import Program, Programs

_GRADIENTS = ("grad", "value_and_grad")

_PROGRAMS = Programs()


def _tracing_method(name: str) -> property:
    def get(jitted: _Jitted) -> Any:
        return functools.partial(_PROGRAMS.trace, jitted._program, getattr(jitted._jitted, name))

    return property(get)


class _Jitted:
    """This stands for a function that `jax.jit` or `jax.pmap` returned, with all its attributes."""

    # What is in its __dict__ is copied to any function that JAX makes of it, so ours is not there.
    __slots__ = ("__dict__", "__weakref__", "_jitted", "_program")

    eval_shape = _tracing_method("eval_shape")
    lower = _tracing_method("lower")
    trace = _tracing_method("trace")

    def __init__(self, jitted: Any, program: Program) -> None:
        functools.update_wrapper(self, jitted)
        self._jitted = jitted
        self._program = program

    def __call__(*given: Any, **named: Any) -> Any:
        self = given[0]  # a keyword of the script's may have that name
        return _PROGRAMS.call(self._program, self._jitted, given[1:], named)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._jitted, name)

    def __reduce__(self) -> Any:
        return operator.getitem, ([self._jitted], 0)  # so that a pickle names nothing of ours

    def __deepcopy__(self, memo: Any) -> _Jitted:
        return self

    def __repr__(self) -> str:
        return repr(self._jitted)


def install(jax: Any) -> None:
    threads = steps.observer.settings.threads
    if threads:  # XLA sizes its pool by these when it starts
        os.environ.update(NPROC=str(threads), PJRT_NPROC=str(threads))
    memory_cap.install()
    wrap(jax, "jit", _jit)
    wrap(jax, "pmap", _jit)
    for name in ("pmap", "make_mesh"):
        wrap(jax, name, on_all_devices)
    when_imported("jax.experimental.mesh_utils", _watch_meshes)
    when_imported("jax.experimental.pjit", lambda module: wrap(module, "pjit", _jit))
    for name in _GRADIENTS:
        wrap(jax, name, _gradient)
    wrap(jax, "vjp", _vjp)
    wrap(jax.lax, "scan", _scan)
    wrap(jax.lax, "fori_loop", _fori_loop)
    wrap(jax, "eval_shape", _eval_shape)
    wrap(jax, "make_jaxpr", _make_jaxpr)
    wrap(getattr(jax.stages, "Traced", None), "lower", _lower)
    wrap(jax.stages.Lowered, "compile", _compile)
    wrap(jax.stages.Compiled, "__call__", _call_compiled)
    when_imported("equinox", lambda module: saving.guard(module, "tree_serialise_leaves"))
    when_imported("flax.training.checkpoints", lambda own: saving.guard(own, "save_checkpoint"))


def _watch_meshes(module: Any) -> None:
    wrap(module, "create_device_mesh", on_all_devices)


def _jit(original: Callable[..., Any], *given: Any, **named: Any) -> Any:
    function = given[0] if given else named.get("fun")
    if function is None:  # used as a decorator with arguments
        return functools.partial(_jit, original, **named)
    return _Jitted(original(*given, **named), _PROGRAMS.of(function))


def _gradient(original: Callable[..., Any], *given: Any, **named: Any) -> Any:
    differentiated = original(*given, **named)

    @functools.wraps(differentiated)
    def gradient(*given: Any, **named: Any) -> Any:
        return _PROGRAMS.call_gradient(differentiated, given, named)

    return gradient


def _vjp(original: Callable[..., Any], *given: Any, **named: Any) -> Any:
    _PROGRAMS.note_gradient()
    return original(*given, **named)


def _scan(original: Callable[..., Any], *given: Any, **named: Any) -> Any:
    asked = {**dict(zip(("f", "init", "xs", "length"), given)), **named}
    length = 1
    with suppress(Exception):  # JAX has the better words for a wrong argument
        length = int(asked.get("length") or len(tree_leaves(asked["xs"])[0]))
    return _PROGRAMS.call_loop(asked.get("f"), length, lambda: original(*given, **named))


def _fori_loop(original: Callable[..., Any], *given: Any, **named: Any) -> Any:
    asked = {**dict(zip(("lower", "upper", "body_fun"), given)), **named}
    bounds: tuple[Any, Any] = (asked.get("lower"), asked.get("upper"))
    length = bounds[1] - bounds[0] if all(isinstance(bound, int) for bound in bounds) else 1
    return _PROGRAMS.call_loop(asked.get("body_fun"), length, lambda: original(*given, **named))


def _eval_shape(original: Callable[..., Any], fun: Any, *given: Any, **named: Any) -> Any:
    return _PROGRAMS.trace(_PROGRAMS.of(fun), original, fun, *given, **named)


def _make_jaxpr(original: Callable[..., Any], fun: Any, *given: Any, **named: Any) -> Any:
    return functools.partial(_PROGRAMS.trace, _PROGRAMS.of(fun), original(fun, *given, **named))


def _lower(original: Callable[..., Any], traced: Any, *given: Any, **named: Any) -> Any:
    return _PROGRAMS.trace(_PROGRAMS.of(traced), original, traced, *given, **named)


def _compile(original: Callable[..., Any], lowered: Any, *given: Any, **named: Any) -> Any:
    compiled = original(lowered, *given, **named)
    with harmless("follow a function that was compiled ahead of time"):
        _PROGRAMS.note_compiled(compiled, lowered)
    return compiled


def _call_compiled(original: Callable[..., Any], compiled: Any, *given: Any, **named: Any) -> Any:
    call = functools.partial(original, compiled)
    return _PROGRAMS.call(_PROGRAMS.of(compiled), call, given, named)
