"""Knowing when a script is inside code that `torch.compile` has made.

In there the compiler traces any Python that is called, ours too. So a hook then only calls what it
wraps, and at most sets a flag, which neither breaks a graph nor makes it compile again.
The hooks do not share `hooks.wrap`, as the compiler keeps its results by code object.
"""

from __future__ import annotations

import functools
import importlib
import warnings
from typing import Any, Callable

import torch

from ..scripts.hooks import harmless, when_imported, wrap

Around = Callable[[Any, Callable[[], Any]], Any]  # it is given what is compiled, and the call

CAN_COMPILE = hasattr(torch, "compile")

_LIGHTNING_METHODS = {"forward", "training_step", "validation_step", "test_step", "predict_step"}

# This also tells of the other users of the compiler, such as torch.export, from 2.3 on.
_is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)


class _State:
    is_inside = False
    is_used = False


_STATE = _State()


def is_inside() -> bool:
    return bool(_STATE.is_inside or _is_compiling())


def untraced(function: Callable[..., Any]) -> Any:
    """The function, with the compiler off. A call of it breaks the graph."""

    def call(*given: Any, **named: Any) -> Any:  # 2.3 refuses a function that it knows as PyTorch's
        return function(*given, **named)

    compiler = torch.compiler if hasattr(torch, "compiler") else None
    disable = (compiler or importlib.import_module("torch._dynamo")).disable
    return functools.update_wrapper(disable(call), function)


def install(*, around: Around, on_first_use: Callable[[], None]) -> None:
    """From now on, each outermost call of compiled code is made by `around`."""
    if not CAN_COMPILE:
        return
    # Ours is off before the compiled code runs, so what this warns of does not happen.
    warnings.filterwarnings("ignore", ".* when there are global hooks on modules")
    original = torch.compile

    @functools.wraps(original)
    def compile(*given: Any, **named: Any) -> Any:
        compiled = original(*given, **named)
        target = given[0] if given else named.get("model")
        # With no target, PyTorch's decorator comes back here. A class is compiled in place.
        if is_inside() or target is None or compiled is target:
            return compiled
        with harmless("follow compiled code"):
            if not _STATE.is_used:
                _STATE.is_used = True
                on_first_use()
                _skip_entries(around)
            if not isinstance(compiled, torch.nn.Module):
                return _entry(compiled, around)
            vars(compiled)["forward"] = _entry(compiled.forward, around)
        return compiled

    torch.compile = compile

    def from_compiled(original: Callable[..., Any], *given: Any, **named: Any) -> Any:
        """Lightning takes a compiled Module apart, and compiles some of its methods itself."""
        module = original(*given, **named)
        with harmless("follow Lightning's compiled code"):
            for name in vars(module).keys() & _LIGHTNING_METHODS:
                setattr(module, name, _entry(getattr(module, name), around))
        return module

    for lightning in ("lightning.pytorch", "pytorch_lightning"):
        when_imported(
            f"{lightning}.utilities.compile", lambda own: wrap(own, "from_compiled", from_compiled)
        )


def _entry(compiled: Callable[..., Any], around: Around) -> Callable[..., Any]:
    @functools.wraps(compiled)
    def entry(*given: Any, **named: Any) -> Any:
        if is_inside():
            return compiled(*given, **named)
        return around(compiled, functools.partial(_call_inside, compiled, given, named))

    # Lightning looks one wrapper deep for a method's parameters, so ours adds no level.
    entry.__wrapped__ = getattr(compiled, "__wrapped__", compiled)
    return entry


def _skip_entries(around: Around) -> None:
    """Where compiled code calls compiled code, 2.3 fails if it compiles the entry between them.

    This marks the code that all entries share. A mark on a real entry would break graphs.
    """
    if hasattr(torch, "compiler"):
        torch.compiler.disable(_entry(lambda: None, around), recursive=False)


def _call_inside(compiled: Callable[..., Any], given: Any, named: Any) -> Any:
    _STATE.is_inside = True
    try:
        return compiled(*given, **named)
    finally:
        _STATE.is_inside = False
