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
from .op_types import is_work

GENERATOR = "PyFunc"  # the op that runs a dataset's Python generator

_SCHEMAS = ("tensorflow.tsl", "tensorflow.core")
_OP = re.compile(r"([\w./>-]+):(_?[A-Z]\w*)")
_INPUT = "input"
_WAIT = re.compile(r"IteratorGetNext\w*Op::DoCompute")
# These only wait for the ops inside them, which are in the trace too.
_CONTAINERS = re.compile(
    r"Iterator.*|.*PartitionedCall|(Stateless)?(If|While|Case)|_?(Send|Recv|Arg|Retval)|_?Xla.*"
)
# Where a kernel names its op. Older releases number the annotations around it, from the outermost.
_OP_STATS = ("tf_op", "level 2", "level 1", "level 0")
_GRAPH_RUN = "ExecutorState::Process"
_DATASET_RUN = "InstantiatedCapturedFunction::Run"
# One op has several names, by dtype and release: _FusedMatMul, _MklMatMul, BatchMatMulV2.
_VARIANT = re.compile(r"^_(Mkl)?(Native)?(Eager)?(Fused(?!Batch))?|(V\d|Ex)$")


class _TracedOp(NamedTuple):
    name: str  # with its scopes
    kind: str
    seconds: float
    kernel: str | None = None  # on a GPU
    run: int | None = None  # of the graph that it is in, if it is on the host and not eager


@contextmanager
def profiling(
    layers: Collection[str], *, on_gpu: bool, with_kernels: bool
) -> Iterator[list[ProfileEvent]]:
    """The names of the model's `layers` tell its forward pass from its loss."""
    profiler = getattr(tf.profiler, "experimental", None)
    if not hasattr(profiler, "ProfilerOptions"):
        raise Unsupported("the profiler needs TensorFlow 2.3 or later")
    assert profiler
    found: list[ProfileEvent] = []
    with tempfile.TemporaryDirectory() as folder:
        # At this level of the host's, a graph's ops are left out if they only launch kernels.
        options = profiler.ProfilerOptions(
            host_tracer_level=2, python_tracer_level=0, device_tracer_level=int(with_kernels)
        )
        profiler.start(folder, options)
        try:
            yield found
        finally:
            profiler.stop()
        for path in Path(folder).rglob("*.xplane.pb"):
            found += events(schema().XSpace.FromString(path.read_bytes()), layers, on_gpu=on_gpu)


def schema() -> Any:
    for package in _SCHEMAS:
        with suppress(ImportError):
            return importlib.import_module(f"{package}.profiler.protobuf.xplane_pb2")
    raise Unsupported("this release has no reader for its profiler's trace")


def events(space: Any, layers: Collection[str], *, on_gpu: bool) -> Iterator[ProfileEvent]:
    hosts = [plane for plane in space.planes if plane.name == "/host:CPU"]
    kernels = [op for plane in space.planes if "GPU:" in plane.name for op in _kernels(plane)]
    ops = [op for plane in hosts for op in _host_ops(plane)]
    if on_gpu:
        ops = _really_on_host(ops, kernels, {run for one in hosts for run in _dataset_runs(one)})
    scopes = {re.sub(r"(_\d+)+$", "", layer) for layer in layers}
    is_graph = any("gradient" in op.name for op in (*ops, *kernels))
    for op in (*ops, *kernels):
        if op.kind == _INPUT:
            yield ProfileEvent(op.kind, op.seconds, "input")
        elif op.kind == GENERATOR:
            yield ProfileEvent(op.kind, op.seconds)
        elif not _CONTAINERS.fullmatch(op.kind):
            phase = _phase(op.name, op.kind, scopes) if is_graph else None
            yield ProfileEvent(_VARIANT.sub("", op.kind), op.seconds, phase, op.kernel)


def _really_on_host(
    ops: list[_TracedOp], kernels: list[_TracedOp], dataset_runs: Collection[int]
) -> list[_TracedOp]:
    """Of the host's ops, leave out those that only launch kernels, and the input pipeline's."""
    launchers = {(kernel.name, kernel.kind) for kernel in kernels}

    def counts(op: _TracedOp) -> bool:
        if op.kind in (_INPUT, GENERATOR):
            return True
        # An eager op is traced on any device, so only its kernels can tell that it was a launch.
        may_launch = (op.name, op.kind) in launchers or (op.run is None and not kernels)
        return is_work(op.kind) and not may_launch and op.run not in dataset_runs

    return list(filter(counts, ops))


def _host_ops(plane: Any) -> Iterator[_TracedOp]:
    """A plane is one device's part of the trace, with a line for each thread or stream."""
    for line in plane.lines:
        run = None
        run_end = 0
        for event in sorted(line.events, key=lambda event: (event.offset_ps, -event.duration_ps)):
            title = plane.event_metadata[event.metadata_id].name
            seconds = event.duration_ps / 1e12
            op = _OP.match(title)
            if title == _GRAPH_RUN:
                run = _stats(plane, event).get("id")
                run_end = event.offset_ps + event.duration_ps
            elif op:
                own_run = run if event.offset_ps <= run_end else None
                yield _TracedOp(op.group(1), op.group(2), seconds, run=own_run)
            elif _WAIT.match(title):
                yield _TracedOp("", _INPUT, seconds)


def _dataset_runs(plane: Any) -> Iterator[int]:
    """The runs of the functions that datasets map over their elements."""
    for line in plane.lines:
        for event in line.events:
            if plane.event_metadata[event.metadata_id].name.startswith(_DATASET_RUN):
                yield _stats(plane, event).get("id", 0)


def _kernels(plane: Any) -> Iterator[_TracedOp]:
    # The other lines repeat the streams' events.
    streams = [line for line in plane.lines if line.name.startswith("Stream")]
    for event in (event for line in streams for event in line.events):
        title = plane.event_metadata[event.metadata_id].name
        seconds = event.duration_ps / 1e12
        stats = _stats(plane, event)
        named = (_OP.match(stats.get(name) or "") for name in _OP_STATS)
        op = next(filter(None, named), None)
        if op and not _CONTAINERS.fullmatch(op.group(2)):
            yield _TracedOp(op.group(1), op.group(2), seconds, title)
        elif title.startswith("Mem"):
            yield _TracedOp("", "Memcpy", seconds, title)
        else:
            yield _TracedOp("", "XLA" if op or "hlo_op" in stats else "Unnamed", seconds, title)


def _stats(plane: Any, event: Any) -> dict[str, Any]:
    found = {}
    for stat in event.stats:
        field = stat.WhichOneof("value")
        value = getattr(stat, field) if field else None
        if field == "ref_value":
            value = plane.stat_metadata[value].name
        found[plane.stat_metadata[stat.metadata_id].name] = value
    return found


def _phase(name: str, kind: str, layers: Collection[str]) -> str:
    if re.search(r"gradient(s|_tape)(_\d+)?/", name):
        return "gradient"
    if re.sub(r"(_\d+)+$", "", name.split("/")[0]) in layers:
        return "forward"
    is_update = kind.startswith(("Resource", "Assign", "IsFinite", "All")) or re.search(
        r"(^|/)(cond|SGD|Ada\w+|RMSprop|Nadam|Lion|StatefulPartitionedCall)(_\d+)?/", name, re.I
    )
    return "update" if is_update else "loss"
