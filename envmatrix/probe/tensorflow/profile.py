"""TensorFlow's profiler, and its trace as events."""

from __future__ import annotations

import importlib
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf

from ..framework import ProfileEvent
from ..training import Unsupported

GENERATOR = "PyFunc"  # the op that runs a dataset's Python generator

_SCHEMAS = ("tensorflow.tsl", "tensorflow.core")
_OP = re.compile(r"([\w./>-]+):(_?[A-Z]\w*)")
_INPUT = "input"
_WAIT = re.compile(r"IteratorGetNext\w*Op::DoCompute")
# These only wait for the ops inside them, which are in the trace too.
_CONTAINERS = re.compile(
    r"Iterator.*|.*PartitionedCall|(Stateless)?(If|While|Case)|_?(Send|Recv|Arg|Retval)"
)
# One op has several names, by dtype and release: _FusedMatMul, _MklMatMul, BatchMatMulV2.
_VARIANT = re.compile(r"^_(Mkl)?(Native)?(Eager)?(Fused(?!Batch))?|(V\d|Ex)$")


class _TracedOp(NamedTuple):
    name: str  # with its scopes
    kind: str
    seconds: float
    kernel: str | None = None  # on a GPU


@contextmanager
def profiling(layers: Collection[str]) -> Iterator[list[ProfileEvent]]:
    """The names of the model's `layers` tell its forward pass from its loss."""
    profiler = getattr(tf.profiler, "experimental", None)
    if not hasattr(profiler, "ProfilerOptions"):
        raise Unsupported("the profiler needs TensorFlow 2.3 or later")
    assert profiler
    found: list[ProfileEvent] = []
    with tempfile.TemporaryDirectory() as folder:
        profiler.start(folder, profiler.ProfilerOptions(python_tracer_level=0))
        try:
            yield found
        finally:
            profiler.stop()
        for path in Path(folder).rglob("*.xplane.pb"):
            found += events(schema().XSpace.FromString(path.read_bytes()), layers)


def schema() -> Any:
    for package in _SCHEMAS:
        with suppress(ImportError):
            return importlib.import_module(f"{package}.profiler.protobuf.xplane_pb2")
    raise Unsupported("this release has no reader for its profiler's trace")


def events(space: Any, layers: Collection[str]) -> Iterator[ProfileEvent]:
    """On a GPU, the host's ops only launch kernels, so of them just the input's count."""
    kernels = [op for plane in space.planes if "GPU:" in plane.name for op in _traced_ops(plane)]
    ops = [op for plane in space.planes if plane.name == "/host:CPU" for op in _traced_ops(plane)]
    scopes = {re.sub(r"(_\d+)+$", "", layer) for layer in layers}
    is_graph = any("gradient" in op.name for op in (*ops, *kernels))
    for name, kind, seconds, kernel in (*ops, *kernels):
        if kind == _INPUT:
            yield ProfileEvent(kind, seconds, "input")
        elif kind == GENERATOR:
            yield ProfileEvent(kind, seconds)
        elif (kernel or not kernels) and not _CONTAINERS.fullmatch(kind):
            phase = _phase(name, kind, scopes) if is_graph else None
            yield ProfileEvent(_VARIANT.sub("", kind), seconds, phase, kernel)


def _traced_ops(plane: Any) -> Iterator[_TracedOp]:
    """A plane is one device's part of the trace."""
    on_gpu = "GPU:" in plane.name
    names = {number: stat.name for number, stat in plane.stat_metadata.items()}
    for line in plane.lines:
        if on_gpu and not line.name.startswith("Stream"):  # the others repeat the streams' events
            continue
        for event in line.events:
            title = plane.event_metadata[event.metadata_id].name
            seconds = event.duration_ps / 1e12
            stats = {
                names[stat.metadata_id]: stat.str_value or names.get(stat.ref_value)
                for stat in event.stats
            }
            op = _OP.match((stats.get("tf_op") or "") if on_gpu else title)
            if op:
                yield _TracedOp(op.group(1), op.group(2), seconds, title if on_gpu else None)
            elif _WAIT.match(title):
                yield _TracedOp("", _INPUT, seconds)
            elif on_gpu:
                yield _TracedOp("", "Memcpy" if title.startswith("Mem") else "XLA", seconds, title)


def _phase(name: str, kind: str, layers: Collection[str]) -> str:
    if re.search(r"gradient(s|_tape)(_\d+)?/", name):
        return "gradient"
    if re.sub(r"(_\d+)+$", "", name.split("/")[0]) in layers:
        return "forward"
    is_update = kind.startswith(("Resource", "Assign", "IsFinite", "All")) or re.search(
        r"(^|/)(cond|SGD|Ada\w+|RMSprop|Nadam|Lion|StatefulPartitionedCall)(_\d+)?/", name, re.I
    )
    return "update" if is_update else "loss"
