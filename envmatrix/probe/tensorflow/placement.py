"""Where TensorFlow puts the ops of a step. This needs no profiler, and so no CUPTI.

A function's ops are read from the graphs that the runtime really runs, one for each device, after
all its rewriting. It hands those over only as it prepares a function, so it is made to do that
again. Eager ops are told of one by one.
"""

from __future__ import annotations

import gc
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context
from tensorflow.python.framework import op_callbacks

from ..framework import instances
from ..placement import PlacedOps
from .op_types import is_work

_UNKNOWN_LENGTH = 32  # stands for an axis that is not fixed, such as the batch
_CLUSTERS = ("_XlaRun", "XlaLaunch")


@contextmanager
def placing() -> Iterator[PlacedOps]:
    """The block's step is slow, and seeded random ops start anew, so it comes after all others."""
    placed = PlacedOps()
    called = set()

    def note(
        op_type: Any, inputs: Any, attrs: Any, outputs: Any, op_name: Any = None, graph: Any = None
    ) -> None:
        op_type = tf.compat.as_str(op_type)  # a function's name comes as bytes
        if graph is None and op_type.startswith("__inference_"):
            called.add(op_type)
        elif graph is None and is_work(op_type):
            _note_eager(placed, op_type, [*(outputs or ()), *tf.nest.flatten(inputs)])

    pywrap_tfe.TFE_ContextClearCaches(context.context()._handle)
    context.enable_graph_collection()
    op_callbacks.add_op_callback(note)
    try:
        yield placed
        functions = context.export_run_metadata().function_graphs
    finally:
        op_callbacks.remove_op_callback(note)
        context.disable_graph_collection()
    functions = [function for function in functions if not _wraps_eager_op(function)]
    nodes = [node for one in functions for graph in one.partition_graphs for node in graph.node]
    # A function that XLA compiles as a whole has no such graphs.
    placed.is_compiled = _is_compiled(nodes, has_unseen_call=len(called) > len(functions))
    _note_nodes(placed, nodes)


def _note_eager(placed: PlacedOps, op_type: str, values: list[Any]) -> None:
    tensors = [value for value in values if isinstance(value, tf.Tensor)]
    if tensors and "GPU" in tensors[0].device:
        placed.note_on_gpu(op_type)
    else:
        placed.note_on_host(op_type, _elements(tensors))


def _note_nodes(placed: PlacedOps, nodes: list[Any]) -> None:
    sizes = None
    for node in nodes:
        if is_work(node.op) and "GPU" in node.device:
            placed.note_on_gpu(node.op)
        elif is_work(node.op):
            sizes = sizes or _Sizes(nodes)
            placed.note_on_host(node.op, sizes.of(node.name))


def _wraps_eager_op(function: Any) -> bool:
    """Newer releases run each eager op as a function, which has nothing else but its arguments."""
    nodes = function.pre_optimization_graph.node
    return len([node for node in nodes if not node.op.endswith(("Arg", "Retval"))]) == 1


def _is_compiled(nodes: list[Any], *, has_unseen_call: bool) -> bool:
    """An optimizer that compiles only its update leaves the gradients in sight."""
    if any(node.op in _CLUSTERS for node in nodes):
        return True
    has_compiled_call = has_unseen_call or any(
        "_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b for node in nodes
    )
    return has_compiled_call and not any("gradient_tape/" in node.name for node in nodes)


class _Sizes:
    """The graphs that run have no shapes, so those are taken from the graphs that were traced."""

    def __init__(self, nodes: Iterable[Any]) -> None:
        self._nodes = {node.name: node for node in nodes}
        self._traced: dict[str, list[Any]] = {}
        gc.unfreeze()
        for graph in instances(gc.get_objects(), tf.Graph):
            for op in graph.get_operations():
                self._traced.setdefault(op.name, []).append(op)

    def of(self, name: str) -> int:
        """A node that a rewrite has made is as large as the traced ops that feed it."""
        sizes = [0]
        waiting = [name]
        seen = set()
        while waiting:
            name = waiting.pop()
            if name in seen:
                continue
            seen.add(name)
            if self._traced_ops(name):
                sizes += (_elements([*op.inputs, *op.outputs]) for op in self._traced_ops(name))
            elif name in self._nodes:
                waiting += _sources(self._nodes[name])
        return max(sizes)

    def _traced_ops(self, name: str) -> list[Any]:
        """Inlining a function puts the name of its call before those of its ops."""
        while name and name not in self._traced:
            name = name.partition("/")[2]
        return self._traced.get(name, [])


def _sources(node: Any) -> list[str]:
    """The names of the nodes that give a node its inputs, on its own device or another."""
    if node.op.endswith("Recv"):
        return [re.sub(r"^edge_\d+_", "", node.attr["tensor_name"].s.decode())]
    return [name.partition(":")[0] for name in node.input if not name.startswith("^")]


def _elements(tensors: list[Any]) -> int:
    """The size of the largest tensor. Work on strings is the input's, and no GPU could do it."""
    if any(tensor.dtype == tf.string for tensor in tensors):
        return 0
    return max((_size(tensor.shape) for tensor in tensors), default=0)


def _size(shape: Any) -> int:
    size = 1
    for length in shape.as_list() if shape.rank is not None else ():
        size *= _UNKNOWN_LENGTH if length is None else length
    return size
