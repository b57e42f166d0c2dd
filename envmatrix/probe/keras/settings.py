"""The settings of Keras's own layers, losses and optimizers, as arguments of their constructors."""

from __future__ import annotations

import re
from typing import Any

from ..recording import Recorder, Unwritable, is_same, parameters

# These name things, hold data, or only choose the weights' values.
_LEFT_OUT = re.compile(
    r"name|seed|weights|mean|variance|learning_rate|dtype|backward_layer|fn"
    r"|\w+_(initializer|regularizer|constraint)"
)
# A layer reports these for the None that it was given.
_UNSET = {"activation": "linear", "data_format": "channels_last"}
_FAMILIES = ("layers", "losses", "optimizers", "optimizers.legacy", "optimizers.experimental")


def public_name(keras: Any, value: Any) -> str:
    """The name of an object's class, if that is Keras's own. Raises Unwritable for a subclass."""
    kind = type(value)
    for family in _FAMILIES:
        module = keras
        for part in family.split("."):
            module = getattr(module, part, None)
        if module and vars(module).get(kind.__name__) is kind and kind.__name__ != "Lambda":
            return f"keras.{family}.{kind.__name__}"
    raise Unwritable


def settings(recorder: Recorder, keras: Any, made: Any) -> list[dict[str, Any]]:
    """Only what differs from a default is kept, so that each release has its own defaults."""
    known = parameters(type(made))
    config = made.get_config()
    found = []
    for name, parameter in known.items():
        if name not in config or _LEFT_OUT.fullmatch(name):
            continue
        value = _as_given(made, name, config[name])
        if is_same(value, parameter.default) or (
            parameter.default is None and _is_unset(name, value, config)
        ):
            continue
        code = _code(recorder, keras, made, name, value)
        is_optional = parameter.default is not parameter.empty
        found.append({"name": name, "code": code, "is_optional": is_optional})
    return found


def _as_given(made: Any, name: str, value: Any) -> Any:
    """Keras 2 keeps some numbers as arrays, and a built layer's axis as a list."""
    if hasattr(value, "dtype"):
        if tuple(value.shape):  # it is data
            raise Unwritable
        return float(value) if "float" in str(value.dtype) else int(value)
    if not isinstance(value, (list, tuple)):
        return value
    if name != "axis" or len(value) != 1:
        return tuple(value)
    # It has [3] for -1, which Keras 3 refuses.
    input_shape = getattr(made, "_build_input_shape", None)
    return -1 if input_shape is not None and value[0] == len(input_shape) - 1 else value[0]


def _is_unset(name: str, value: Any, config: dict[str, Any]) -> bool:
    if name == "strides":  # those of a pooling layer follow its size
        return bool(value == tuple(config.get("pool_size", ())))
    return name in _UNSET and bool(value == _UNSET[name])


def _code(recorder: Recorder, keras: Any, made: Any, name: str, value: Any) -> str:
    if isinstance(value, dict):  # a layer within a layer, as in Bidirectional
        inner = getattr(made, f"forward_{name}", None) or getattr(made, name, None)
        function = public_name(keras, inner)
        own = settings(recorder, keras, inner)
        return "{}({})".format(function, ", ".join(f"{one['name']}={one['code']}" for one in own))
    if isinstance(value, str) and name.endswith("activation"):
        if not hasattr(keras.activations, value):  # the name of a function of the user's
            raise Unwritable
        return f'"{value}"'
    if name == "bias_axes" and set(value) <= set(made.equation):
        return f'"{value}"'
    return recorder.code(value, name, type(made))
