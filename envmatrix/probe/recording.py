"""Recording one step as calls of the framework's own layers and ops, for `reduce`.

What is recorded goes into a public bug report. So a value is written down only if it is of a kind
that cannot be the user's own, and a call with any other value is recorded by the ops inside it.
The keys are the fields of the classes in `model/recording.py`.
"""

from __future__ import annotations

import inspect
import json
import math
import numbers
import re
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from .scripts.hooks import harmless

_MOST_CALLS = 20_000
_LONGEST_LIST = 8
# A small tensor of integers is data, unless it is passed under one of these names.
_GEOMETRY = re.compile(
    r"axis|axes|dims?|(\w+_)?(shape|sizes?|dim)|newshape|perm|begin|end|strides|paddings|multiples"
    r"|crops|size_splits|num_segments|depth|k|repeats"
)
_HOLDS_FRACTIONS = re.compile(r"betas|(\w+_)?factor|(\w+_)?ratio")
_EQUATION = re.compile(r"[a-zA-Z,. ]+->[a-zA-Z. ]*")


class Unwritable(Exception):
    """A value may be the user's own, or has no form as code."""


class _Depth(threading.local):
    muted = 0


class Recorder:
    """A recorder numbers the tensors of a step, and notes each outermost call that it can write.

    A framework's subclass hooks the calls, and says what its tensors are.
    """

    def __init__(self) -> None:
        self.calls: list[dict[str, Any]] = []
        self.tensors: list[dict[str, Any]] = []
        self.updates: list[dict[str, Any]] = []
        self.patches = ExitStack()
        self.has_changed_steps = False  # for good, so that later ones are not worth timing
        self._known: dict[int, tuple[weakref.ref[Any], int]] = {}
        self._depth = _Depth()

    def is_tensor(self, value: Any) -> bool:
        raise NotImplementedError

    def spec(self, tensor: Any) -> dict[str, Any]:
        """Raises Unwritable if random values cannot stand in for the tensor."""
        raise NotImplementedError

    def integers(self, tensor: Any) -> Any:
        """The values of a tensor of integers, as an object with `max` and `tolist`."""
        raise NotImplementedError

    def own_code(self, value: Any) -> str:
        """The code for one of the framework's own values, such as a dtype. Raises Unwritable."""
        raise NotImplementedError

    def may_work_in_place(self, call: dict[str, Any]) -> bool:
        """Whether a call that has returned its very input may have done something."""
        return bool(call.get("is_layer"))

    def reply(self) -> dict[str, Any]:
        return {"calls": self.calls, "tensors": self.tensors, "updates": self.updates}

    # Hooks.

    def patch(self, owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
        """As `hooks.wrap`, until `patches` is closed."""
        original = getattr(owner, name)

        def wrapped(*given: Any, **named: Any) -> Any:
            return wrapper(original, *given, **named)

        wrapped.__name__ = original.__name__
        wrapped.__wrapped__ = original  # type: ignore[attr-defined]
        setattr(owner, name, wrapped)
        self.patches.callback(setattr, owner, name, original)

    @property
    def is_muted(self) -> bool:
        return self._depth.muted > 0 or len(self.calls) >= _MOST_CALLS

    @contextmanager
    def muted(self) -> Iterator[None]:
        self._depth.muted += 1
        try:
            yield
        finally:
            self._depth.muted -= 1

    def unrecorded(self, original: Callable[..., Any], *given: Any, **named: Any) -> Any:
        with self.muted():
            return original(*given, **named)

    def around(self, describe: Callable[[], dict[str, Any]], run: Callable[[], Any]) -> Any:
        """Make a call, and note it. If it cannot be described, the calls inside it are noted."""
        call = self.described(describe)
        if not call:
            return run()
        with self.muted():
            result = run()
            with harmless("record a call"):
                self.add(call, result)
        return result

    def described(self, describe: Callable[[], dict[str, Any]]) -> dict[str, Any] | None:
        if self.is_muted:
            return None
        with self.muted(), harmless("describe a call"):
            try:
                return describe()
            except Unwritable:
                return None
        return None

    def add(self, call: dict[str, Any], result: Any) -> None:
        """A call that takes no tensor, or gives none, is no work on the batch."""
        if self.inputs_of(call) == [self.known_number(result)] and not self.may_work_in_place(call):
            return  # as with a cast to the dtype that it had
        try:
            outputs = [(at, tensor, self.spec(tensor)) for at, tensor in self._parts(result, "")]
        except Unwritable:
            return
        if outputs and self.inputs_of(call):
            call["outputs"] = [
                {"tensor": self._add_tensor(tensor, spec), "subscript": at}
                for at, tensor, spec in outputs
            ]
            self.calls.append(call)

    # Tensors.

    def number(self, tensor: Any) -> int:
        known = self.known_number(tensor)
        return self._add_tensor(tensor, self.spec(tensor)) if known is None else known

    def known_number(self, tensor: Any) -> int | None:
        """No tensor is kept alive, so a new one may have the id of one that is gone."""
        known = self._known.get(id(tensor))
        return known[1] if known and known[0]() is tensor else None

    def alias(self, tensor: Any, same: Any) -> None:
        self._known[id(tensor)] = (weakref.ref(tensor), self.number(same))

    def inputs_of(self, call: dict[str, Any]) -> list[int]:
        codes = (argument["code"] for argument in call["arguments"])
        return [int(number) for code in codes for number in re.findall(r"\$(\d+)", code)]

    def _add_tensor(self, tensor: Any, spec: dict[str, Any]) -> int:
        self._known[id(tensor)] = (weakref.ref(tensor), len(self.tensors))
        self.tensors.append(spec)
        return len(self.tensors) - 1

    def _parts(self, value: Any, subscript: str) -> Iterator[tuple[str, Any]]:
        if self.is_tensor(value):
            yield subscript, value
        elif isinstance(value, (list, tuple)):
            for position, part in enumerate(value):
                yield from self._parts(part, f"{subscript}[{position}]")

    def limit_indices(self, values: Sequence[Any], weights: Sequence[Any] = ()) -> None:
        """Integers are taken to index the shortest axis of the other tensors that they fit."""
        tensors = [tensor for _, tensor in self._parts(list(values), "")]
        for tensor in tensors:
            spec = self.tensors[self.number(tensor)]
            if "int" not in spec["dtype"] or 0 in spec["shape"]:
                continue
            largest = int(self.integers(tensor).max())
            others = [other for other in (*tensors, *weights) if other is not tensor]
            fitting = [int(size) for other in others for size in other.shape if size > largest]
            if fitting:
                spec["limit"] = min(*fitting, spec.get("limit") or math.inf)

    # Values as code.

    def arguments(
        self, function: Any, given: Sequence[Any], named: Mapping[str, Any]
    ) -> list[dict[str, Any]]:
        """The arguments of a call, without the keywords that have their default values."""
        known = parameters(function)
        by_position = [name for name, one in known.items() if one.kind is one.POSITIONAL_OR_KEYWORD]
        found: list[dict[str, Any]] = []
        for position, value in enumerate(given):
            name = by_position[position] if position < len(by_position) else ""
            found.append({"name": None, "code": self.code(value, name, function)})
        for name, value in named.items():
            is_default = name in known and is_same(value, known[name].default)
            if name != "name" and not is_default:
                found.append({"name": name, "code": self.code(value, name, function)})
        return found

    def code(self, value: Any, name: str, owner: Any) -> str:
        """A value that is passed to `owner`, a function or a class, under a name."""
        if self.is_tensor(value):
            return self._tensor_code(value, name)
        if value is None or isinstance(value, bool):
            return repr(value)
        if isinstance(value, numbers.Integral):
            return str(int(value))
        if isinstance(value, numbers.Real):
            return repr(float(f"{value:.6g}")) if math.isfinite(value) else f'float("{value}")'
        if isinstance(value, str):
            return json.dumps(_public_text(value, owner))
        if value is Ellipsis:
            return "..."
        if isinstance(value, slice):
            return "slice" + self.code((value.start, value.stop, value.step), name, owner)
        if isinstance(value, (list, tuple)):
            return self._list_code(value, name, owner)
        return self.own_code(value)

    def _tensor_code(self, tensor: Any, name: str) -> str:
        number = self.number(tensor)
        spec = self.tensors[number]
        is_small = len(spec["shape"]) <= 2 and all(size <= _LONGEST_LIST for size in spec["shape"])
        if is_small and "int" in spec["dtype"] and _GEOMETRY.fullmatch(name):
            return str(self.integers(tensor).tolist())
        return f"${number}"

    def _list_code(self, values: Sequence[Any], name: str, owner: Any) -> str:
        """A long list is data, and so is one of fractions, such as the means of the channels."""
        has_fractions = any(isinstance(value, float) and value % 1 for value in values)
        if len(values) > _LONGEST_LIST or (has_fractions and not _HOLDS_FRACTIONS.fullmatch(name)):
            raise Unwritable
        items = ", ".join(self.code(value, name, owner) for value in values)
        if isinstance(values, list):
            return f"[{items}]"
        return f"({items},)" if len(values) == 1 else f"({items})"


def parameters(function: Any) -> dict[str, inspect.Parameter]:
    """The named parameters of a function. Those of a class include what it passes on to a base."""
    if inspect.isclass(function):
        found: dict[str, inspect.Parameter] = {}
        for kind in function.__mro__[:-1]:
            own = _signature(vars(kind).get("__init__"))
            is_inherited = bool(found)  # then the subclass itself supplies what is required
            for one in filter(_is_named, own[1:]):
                if not (is_inherited and one.default is one.empty):
                    found.setdefault(one.name, one)
            if own and not any(one.kind is one.VAR_KEYWORD for one in own):
                break
        return found
    return {one.name: one for one in _signature(function) if _is_named(one)}


def _signature(function: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # it is written in C
        return []


def _is_named(parameter: inspect.Parameter) -> bool:
    return parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)


def is_same(value: Any, default: Any) -> bool:
    """Whether a setting has its default, though a layer may have made (1, 1) of 1."""
    if isinstance(value, (list, tuple)) and value:
        defaults = default if isinstance(default, (list, tuple)) else [default] * len(value)
        return len(value) == len(defaults) and all(map(is_same, value, defaults))
    plain = (type(None), bool, int, float, str)
    if isinstance(value, float) and isinstance(default, float):
        return math.isclose(value, default, rel_tol=1e-6)  # it may have been kept in fp32
    return isinstance(value, plain) and isinstance(default, plain) and value == default


def _public_text(text: str, owner: Any) -> str:
    """An equation, or a word of the framework's documentation such as "bilinear", is no secret."""
    if _EQUATION.fullmatch(text):
        return text.replace(" ", "")
    owners = owner.__mro__ if inspect.isclass(owner) else [owner]
    words = {word for one in owners for word in re.findall(r"[\w-]+", (one.__doc__ or "").lower())}
    if text.lower() not in words:
        raise Unwritable
    return text
