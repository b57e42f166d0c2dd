"""JAX's profiler, and its trace as events."""

from __future__ import annotations

import gzip
import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax

from ..framework import ProfileEvent

_CONTAINERS = ("call", "while", "conditional")


@contextmanager
def profiling(*, on_gpu: bool) -> Iterator[list[ProfileEvent]]:
    found: list[ProfileEvent] = []
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            yield found
        (path,) = Path(folder).rglob("*.trace.json.gz")
        trace = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    found += events(trace, on_gpu=on_gpu)


def events(trace: Iterable[Any], *, on_gpu: bool) -> Iterator[ProfileEvent]:
    """A program runs on one device. So beside a GPU, one that has no kernel ran on the CPU.

    Without CUPTI none has a kernel, and nothing is known.
    """
    ops = [event for event in trace if "dur" in event and "hlo_op" in event.get("args", {})]
    with_kernels = {_program(event) for event in ops if "kernel_details" in event["args"]}
    for event in ops:
        op = re.sub(r"[._]\d+|\.clone", "", event["args"]["hlo_op"])
        seconds = event["dur"] / 1e6
        if not op or op in _CONTAINERS:
            continue
        if "kernel_details" in event["args"]:
            yield ProfileEvent(op, seconds, kernel=event["name"])
        elif not on_gpu or (with_kernels and _program(event) not in with_kernels):
            yield ProfileEvent(op, seconds)


def _program(event: Any) -> object:
    return event["args"].get("hlo_module")
