"""A recording of one step, and the fragments of it that are replayed.

It holds the framework's own names, with shapes, dtypes and settings, and nothing of the user's.
`probe/recording.py` writes these fields.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Literal

TENSOR = re.compile(r"\$(\d+)")

_REARRANGING = re.compile(
    r"reshape|view|transpose|permute|(un)?flatten|(un)?squeeze|expand_?dims|unbind", re.I
)
"""In an argument's code, `$3` stands for the tensor with that number."""

Mode = Literal["eager", "graph", "compiled", "keras-default", "fit", "import"]
"""How a step is run: op by op, in a `tf.function`, with XLA or `torch.compile`, with XLA only if
the release's `Model.compile` chooses that, by `Model.fit`, or not at all, after the import."""


@dataclass(frozen=True, kw_only=True)
class TensorSpec:
    """A spec is all that is kept of a tensor. A replay fills it with random values."""

    shape: tuple[int, ...]
    dtype: str
    needs_gradient: bool = False
    is_weight: bool = False
    limit: int | None = None  # of indices: the length of an axis, which all of them are below
    order: tuple[int, ...] = ()  # its axes as they lie in memory, unless that is in turn
    is_on_host: bool = False  # though the step uses a GPU

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Argument:
    """An argument is Python code. One without a name is given by position."""

    name: str | None
    code: str
    is_optional: bool = False


@dataclass(frozen=True)
class CallOutput:
    tensor: int
    subscript: str = ""  # as in "[0]", if the call returns several things


@dataclass(frozen=True, kw_only=True)
class RecordedCall:
    """A call is of one of the framework's layers, or of one of its ops outside any such layer."""

    function: str  # as in "keras.layers.Dense" or "torch.nn.functional.gelu"
    is_layer: bool = False
    settings: tuple[Argument, ...] = ()  # of a layer's constructor
    arguments: tuple[Argument, ...] = ()
    outputs: tuple[CallOutput, ...] = ()
    weights: tuple[int, ...] = ()  # a layer's trainable ones
    precision: str | None = None  # Keras's policy, or the dtype of PyTorch's autocast
    methods: tuple[str, ...] = ()  # to call on a new layer, as in "eval()"

    @property
    def name(self) -> str:
        return self.function.rpartition(".")[2]

    @property
    def inputs(self) -> list[int]:
        return [int(n) for argument in self.arguments for n in TENSOR.findall(argument.code)]


@dataclass(frozen=True, kw_only=True)
class RecordedUpdate:
    """An update is an optimizer's step. Its weights are told apart by their gradients."""

    function: str
    settings: tuple[Argument, ...] = ()
    is_scaled: bool = False  # it is inside Keras's LossScaleOptimizer
    dense: tuple[int, ...] = ()
    sparse: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return self.function.rpartition(".")[2]


@dataclass(frozen=True, kw_only=True)
class Recording:
    """A recording has the calls of a workload's step in order, and the tensors between them."""

    framework: str
    calls: tuple[RecordedCall, ...] = ()
    tensors: tuple[TensorSpec, ...] = ()
    updates: tuple[RecordedUpdate, ...] = ()
    steps: int = 1  # that it covers, where the workload takes several at once
    seconds: float | None = None  # that a step took just afterwards
    mode: Mode = "eager"
    switches: tuple[str, ...] = ()  # statements that set the framework up as the workload has it
    keras: str | None = None  # the statement that imports the workload's Keras
    is_compiled_model: bool = False  # by Keras's `Model.compile`
    fit_batches: int = 0  # that `Model.fit` took


@dataclass(frozen=True, kw_only=True)
class Fragment:
    """A fragment is a part of a step that runs by itself. Two that do the same work are equal.

    A tensor that none of its calls gives is made at random. With an update and no call, it is the
    optimizer's step on those tensors. With neither, it is a step that does nothing.
    """

    mode: Mode
    calls: tuple[RecordedCall, ...] = ()
    tensors: tuple[TensorSpec, ...] = ()
    update: RecordedUpdate | None = None
    has_gradient: bool = False

    @property
    def inputs(self) -> list[int]:
        """The numbers of the tensors that it must be given."""
        given = {output.tensor for call in self.calls for output in call.outputs}
        taken = (number for call in self.calls for number in call.inputs)
        return [number for number in dict.fromkeys(taken) if number not in given]

    @property
    def culprit(self) -> str:
        """The type of its layer or op. Those of a chain are joined by plus signs."""
        if self.calls:
            return " + ".join(call.name for call in self.calls)
        if self.update:
            return self.update.name
        return self.mode if self.mode in ("fit", "import") else "function"

    @property
    def blamed(self) -> str:
        """The `culprit`, less the calls of a chain that only give the others their layout."""
        computing = [call.name for call in self.calls if not _REARRANGING.fullmatch(call.name)]
        return " + ".join(computing) or self.culprit
