"""Where a PyTorch script's steps end, and with what loss."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from ..scripts import steps
from ..scripts.hooks import harmless
from . import compiling, precision
from .calls import ModelCalls
from .loop import TorchLoop

_MARK = "_envmatrix_ends_steps"


class Updates:
    """An update ends when the outermost `step` returns, be it an optimizer's or a GradScaler's.

    So a step that the scaler skips counts, and one optimizer inside another counts once. With no
    optimizer, each `backward` is a step. The loss is the sum of what `backward` was given since the
    last update, and it stays on the device.

    PyTorch's own hooks for optimizers begin with 2.0, and `torch.compile` traces or removes them.
    """

    def __init__(self, loop: TorchLoop, calls: ModelCalls) -> None:
        self._loop = loop
        self._calls = calls
        self._has_optimizer = False
        self._is_updating = False
        self._has_closure_loss = False
        self._is_in_backward = False
        self._is_scaled = False  # then `backward` is given a multiple of the loss
        self._loss: Any = None
        self._stepped_in_compiled: Any = None  # an optimizer whose step is yet to be told of

    def install(self) -> None:
        self._watch_optimizers()
        self._watch_scaler(precision.SCALER)
        self._watch_backward()

    def around_compiled(self, compiled: Any, call: Callable[[], Any]) -> Any:
        """Make a call of compiled code, and then tell of the step that it took, if it took one."""
        # An optimizer may compile its own arithmetic. A closure that it calls has gradients on.
        is_optimizers_own = self._is_updating and not torch.is_grad_enabled()
        if is_optimizers_own or self._is_in_backward:
            with self._calls.unwatched():
                return call()
        result = self._calls.call_compiled(compiled, call)
        self._end_compiled_step()
        return result

    def hide_from_compiler(self) -> None:
        """A graph is broken at `backward` anyway, so our hook there need not be traced."""
        torch.autograd.backward = compiling.untraced(torch.autograd.backward)

    def _watch_optimizers(self) -> None:
        original = torch.optim.Optimizer.__init__

        @functools.wraps(original)
        def __init__(optimizer: Any, *given: Any, **named: Any) -> None:
            # This comes first, so that ours is inside PyTorch's wrapper, which 2.0 takes off.
            if not compiling.is_inside():
                with harmless("follow an optimizer"):
                    self._watch_step(type(optimizer))
            original(optimizer, *given, **named)

        torch.optim.Optimizer.__init__ = __init__

    def _watch_step(self, kind: Any) -> None:
        self._has_optimizer = True
        original = kind.step
        if getattr(original, _MARK, False):
            return

        @functools.wraps(original)
        def step(optimizer: Any, *given: Any, **named: Any) -> Any:
            if compiling.is_inside():
                self._stepped_in_compiled = optimizer
                return original(optimizer, *given, **named)
            return self._update(optimizer, lambda: original(optimizer, *given, **named))

        setattr(step, _MARK, True)
        kind.step = step

    def _watch_scaler(self, kind: Any) -> None:
        original_step = kind.step
        original_scale = kind.scale

        @functools.wraps(original_step)
        def step(scaler: Any, optimizer: Any, *given: Any, **named: Any) -> Any:
            if compiling.is_inside():
                self._stepped_in_compiled = optimizer
                return original_step(scaler, optimizer, *given, **named)
            return self._update(
                optimizer, lambda: original_step(scaler, optimizer, *given, **named)
            )

        @functools.wraps(original_scale)
        def scale(scaler: Any, outputs: Any) -> Any:
            if scaler.is_enabled():
                self._is_scaled = True
                if not compiling.is_inside():
                    self._add_loss(outputs)
            return original_scale(scaler, outputs)

        kind.step = step
        kind.scale = scale

    def _watch_backward(self) -> None:
        original = torch.autograd.backward

        @functools.wraps(original)
        def backward(tensors: Any, *given: Any, **named: Any) -> Any:
            if self._is_in_backward:  # a checkpoint's own
                return original(tensors, *given, **named)
            self._end_compiled_step()  # the whole loop may be inside a compiled function
            if not self._is_scaled:
                self._add_loss(tensors)
            self._is_in_backward = True
            try:
                with self._calls.ignored():  # a checkpoint calls its layers again
                    result = original(tensors, *given, **named)
            finally:
                self._is_in_backward = False
            if not self._has_optimizer:
                self._end(None)
            return result

        torch.autograd.backward = backward

    def _update(self, optimizer: Any, step: Callable[[], Any]) -> Any:
        if self._is_updating:
            return step()
        self._is_updating = True
        self._has_closure_loss = False
        try:
            result = step()
        finally:
            self._is_updating = False
        self._end(optimizer)
        return result

    def _add_loss(self, loss: Any) -> None:
        # LBFGS evaluates its closure many times, and the first gives the loss before the update.
        if self._is_updating and self._has_closure_loss:
            return
        self._has_closure_loss = self._is_updating
        with harmless("read the loss"):
            if torch.is_tensor(loss) and loss.numel() == 1:
                self._loss = loss.detach() if self._loss is None else self._loss + loss.detach()

    def _end_compiled_step(self) -> None:
        if self._stepped_in_compiled is not None and not self._is_updating:
            self._end(self._stepped_in_compiled)

    def _end(self, optimizer: Any) -> None:
        loss = self._loss
        self._loss = None
        self._stepped_in_compiled = None
        if self._loop.optimizer is None:
            self._loop.optimizer = optimizer
            self._loop.kind = "calls of backward" if optimizer is None else "PyTorch optimizer"
        self._calls.note_training()
        self._loop.end_step(loss, updater=optimizer)
        if not steps.observer.wants_calls:
            self._calls.retire()
