"""Telling a JAX script's update from the other functions that it compiles."""

from __future__ import annotations

import threading
import weakref
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import jax
from jax.tree_util import tree_leaves

from ..framework import Usage
from ..scripts import steps
from ..scripts.hooks import harmless
from . import losses, products

_STAGES = (jax.stages.Lowered, getattr(jax.stages, "Traced", jax.stages.Lowered))


class Program:
    """A program is a function that JAX traces once and then runs. This is what was learnt of it."""

    def __init__(self, kind: str = "jitted JAX update") -> None:
        self.kind = kind
        self.updates = 0  # in one call: none if it takes no gradient, and many if it loops
        self.has_run = False  # on real arrays, and not only within another's trace
        self.dtype: str | None = None  # of most of its matrix products, if it has any
        self.products: list[products.Product] = []
        self.loss_path: losses.Path | None = None
        self.whole: Program | None = None  # the loop that has this as its body

    def note_products(self, found: list[products.Product]) -> None:
        self.products = found or self.products
        for dtype, _ in Counter(product.dtype for product in found).most_common(1):
            self.dtype = dtype


class JaxLoop(steps.Loop):
    """This loop waits for what the last call returned, which no later call can have donated yet."""

    def __init__(self) -> None:
        super().__init__("jax", "JAX model")
        self.program = Program()
        self.result: Any = None  # only while the step is told of, or its memory would be kept

    def wait(self, loss: Any) -> None:
        # An update may write to references, and return nothing.
        jax.block_until_ready(self._arrays() or jax.live_arrays())

    def rank(self) -> int:
        return int(jax.process_index()) or super().rank()

    def usage(self, loss: Any) -> Usage:
        places = {place.platform for array in self._arrays() for place in array.devices()}
        return Usage(
            dtype=self.program.dtype,
            device=max(places, default=None),
            xla=True,
            tf32=jax.config.jax_default_matmul_precision not in ("float32", "highest"),
        )

    def _arrays(self) -> list[Any]:
        return [leaf for leaf in tree_leaves(self.result) if isinstance(leaf, jax.Array)]


class _Trace(threading.local):
    is_nested = False  # within another of the calls that are watched
    updates = 0  # what the innermost of those has been seen to take


class Programs:
    """An update is an outermost call in whose trace a gradient was taken.

    That leaves out the functions that initialize, evaluate or make data. Any other outermost call
    with a matrix product in it is a model's.
    """

    def __init__(self) -> None:
        self._loop = JaxLoop()
        self._trace = _Trace()
        self._is_training = False
        self._known: weakref.WeakKeyDictionary[Any, Program] = weakref.WeakKeyDictionary()
        # A script that has no jit makes its function of gradients anew at each step.
        self._eager = Program("JAX gradients, without jit")

    def of(self, function: Any) -> Program:
        """JAX keeps its traces by function, so a second `jit` of one may never trace it."""
        try:
            return self._known.setdefault(function, Program())
        except TypeError:  # it has no hash, or takes no weak reference
            return Program()

    def note_gradient(self) -> None:
        self._trace.updates = max(self._trace.updates, 1)

    def trace(*given: Any, **named: Any) -> Any:
        """Takes a program, and a function that traces it without running it, with its arguments.

        A later call finds that trace in JAX's cache, so this is the only time to learn from it.
        """
        self, program, function, *arguments = given  # the script's keywords may have any name
        outer_updates = self._trace.updates
        result = self._traced(program, lambda: function(*arguments, **named))
        self._trace.updates = outer_updates
        if isinstance(result, _STAGES):
            self.of(result).updates = program.updates
        return result

    def note_compiled(self, compiled: Any, lowered: Any) -> None:
        program = self.of(compiled)
        program.updates = self.of(lowered).updates
        program.note_products(products.in_text(lowered.as_text()))

    def call(self, program: Program, function: Callable[..., Any], given: Any, named: Any) -> Any:
        if self._trace.is_nested:
            return self._traced(program, lambda: function(*given, **named))
        if program.has_run:
            result = self._traced(program, lambda: function(*given, **named))
            self._tell(program, result)
            return result
        return self._call_with_care(program, lambda: function(*given, **named), given)

    def call_gradient(self, function: Callable[..., Any], given: Any, named: Any) -> Any:
        def call() -> Any:
            result = function(*given, **named)
            self._trace.updates = 1  # whatever loops the loss has
            return result

        return self._call_with_care(self._eager, call, given)

    def call_loop(self, body: Any, length: int, loop: Callable[[], Any]) -> Any:
        """A loop whose body takes a gradient makes an update each time round."""
        once = self.of(body)

        def call() -> Any:
            result = self._traced(once, loop)
            self._trace.updates = once.updates * length
            return result

        once.whole = once.whole or Program("JAX loop of updates")
        return self._call_with_care(once.whole, call, None)

    def _traced(self, program: Program, call: Callable[[], Any]) -> Any:
        """Make a call, and learn from its trace, if it has one, how many updates it makes."""
        trace = self._trace
        was_nested = trace.is_nested
        outer_updates = trace.updates
        trace.is_nested = True
        trace.updates = 0
        try:
            result = call()
            program.updates = trace.updates or program.updates
        finally:
            trace.is_nested = was_nested
            trace.updates = max(outer_updates, program.updates)
        return result

    def _call_with_care(self, program: Program, call: Callable[[], Any], arguments: Any) -> Any:
        """This is for a call that may compile, or be part of a trace that we did not see begin."""
        if self._trace.is_nested:
            return self._traced(program, call)
        found: list[products.Product] = []
        with ExitStack() as watching:
            with harmless("see what JAX compiles"):
                if not program.has_run and (steps.observer.wants_calls or not self._is_training):
                    found = watching.enter_context(products.compiled())
            result = self._traced(program, call)
            with harmless("see what JAX compiles"):
                watching.close()
        with harmless("follow a JAX function"):
            if any(isinstance(leaf, jax.core.Tracer) for leaf in tree_leaves(result)):
                return result
            program.has_run = True
            program.note_products(found)
            if program.updates and arguments is not None:
                shapes = {(), (program.updates,), (jax.local_device_count(),)}
                program.loss_path = losses.path_of_loss(result, arguments, shapes)
        self._tell(program, result)
        return result

    def _tell(self, program: Program, result: Any) -> None:
        self._trace.updates = 0
        is_model = program.dtype and steps.observer.wants_calls
        if not (program.updates or is_model):
            return
        loop = self._loop
        loop.program = program
        loop.result = result
        if steps.observer.layer_notes and not loop.is_muted:
            steps.observer.layer_notes.set_products(program.products)
        if program.updates:
            self._is_training = True
            loop.kind = program.kind
            loss = None if program.loss_path is None else losses.at(result, program.loss_path)
            loop.end_step(loss, count=program.updates, updater=program)
        else:
            loop.end_call(model=program)
        loop.result = None
