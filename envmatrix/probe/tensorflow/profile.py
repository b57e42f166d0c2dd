"""TensorFlow's profiler, and its trace as events."""

from __future__ import annotations

import importlib
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import tensorflow as tf

from ..framework import Event
from ..training import Unsupported

GENERATOR = "PyFunc"

_SCHEMAS = ("tensorflow.tsl", "tensorflow.core")
_OP = re.compile(r"([\w./>-]+):(_?[A-Z]\w*)")
_INPUT, _WAIT = "input", re.compile(r"IteratorGetNext\w*Op::DoCompute")
# These only wait for the ops inside them, which are in the trace too.
_CONTAINERS = re.compile(
    r"Iterator.*|.*PartitionedCall|(Stateless)?(If|While|Case)|_?(Send|Recv|Arg|Retval)"
)
# One op has several names, by dtype and release: _FusedMatMul, _MklMatMul, BatchMatMulV2.
_VARIANT = re.compile(r"^_(Mkl)?(Native)?(Eager)?(Fused(?!Batch))?|(V\d|Ex)$")


@contextmanager
def profiling(layers: Collection[str]) -> Iterator[list[Event]]:
    """The names of the model's `layers` tell its forward pass from its loss."""
    profiler = getattr(tf.profiler, "experimental", None)
    if not hasattr(profiler, "ProfilerOptions"):
        raise Unsupported("the profiler needs TensorFlow 2.3 or later")
    assert profiler
    found: list[Event] = []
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


def events(space: Any, layers: Collection[str]) -> Iterator[Event]:
    """On a GPU, the host's ops only launch kernels, so of them just the input's count."""
    kernels = [kernel for plane in space.planes if "GPU:" in plane.name for kernel in _of(plane)]
    ops = [op for plane in space.planes if plane.name == "/host:CPU" for op in _of(plane)]
    scopes = {re.sub(r"(_\d+)+$", "", layer) for layer in layers}
    is_graph = any("gradient" in name for name, *_ in (*ops, *kernels))
    for name, kind, seconds, kernel in (*ops, *kernels):
        if kind == _INPUT:
            yield Event(kind, seconds, "input")
        elif kind == GENERATOR:
            yield Event(kind, seconds, None)
        elif (kernel or not kernels) and not _CONTAINERS.fullmatch(kind):
            phase = _phase(name, kind, scopes) if is_graph else None
            yield Event(_VARIANT.sub("", kind), seconds, phase, kernel)


def _of(plane: Any) -> Iterator[tuple[str, str, float, str | None]]:
    """Each op's name, type and time, and on a GPU its kernel."""
    on_gpu = "GPU:" in plane.name
    names = {number: stat.name for number, stat in plane.stat_metadata.items()}
    for line in plane.lines:
        for event in line.events if line.name.startswith("Stream") or not on_gpu else ():
            title, seconds = plane.event_metadata[event.metadata_id].name, event.duration_ps / 1e12
            stats = {
                names[s.metadata_id]: s.str_value or names.get(s.ref_value) for s in event.stats
            }
            op = _OP.match((stats.get("tf_op") or "") if on_gpu else title)
            if op:
                yield op.group(1), op.group(2), seconds, title if on_gpu else None
            elif _WAIT.match(title):
                yield "", _INPUT, seconds, None
            elif on_gpu:
                yield "", "Memcpy" if title.startswith("Mem") else "XLA", seconds, title


def _phase(name: str, kind: str, layers: Collection[str]) -> str:
    if re.search(r"gradient(s|_tape)(_\d+)?/", name):
        return "gradient"
    if re.sub(r"(_\d+)+$", "", name.split("/")[0]) in layers:
        return "forward"
    is_update = kind.startswith(("Resource", "Assign", "IsFinite", "All")) or re.search(
        r"(^|/)(cond|SGD|Ada\w+|RMSprop|Nadam|Lion|StatefulPartitionedCall)(_\d+)?/", name, re.I
    )
    return "update" if is_update else "loss"
