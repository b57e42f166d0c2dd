"""Which workloads a command is about."""

from __future__ import annotations

import ast
import os
from collections.abc import Sequence
from pathlib import Path

from envmatrix.errors import BadInput, suggest
from envmatrix.matrix.text import read_bytes
from envmatrix.model.measurement import BUILT_IN, Workload


def chosen(names: Sequence[str]) -> tuple[Workload, ...]:
    """The standard benchmark if none is named."""
    workloads = list(dict.fromkeys(map(_workload, names or BUILT_IN)))
    short = [workload.name for workload in workloads]
    # Two files of one name are told apart by their folders.
    return tuple(
        Workload(os.path.relpath(w.path), w.path) if w.path and short.count(w.name) > 1 else w
        for w in workloads
    )


def _workload(name: str) -> Workload:
    if name.lower() in BUILT_IN:
        return Workload(name.lower())
    if not name.endswith(".py") and not os.path.isfile(name):  # noqa: PTH113
        raise BadInput(f"unknown workload {name!r}", suggest(name, (*BUILT_IN, "FILE.py")))
    path = Path(name)
    _check(path)
    return Workload(path.name, str(path.resolve()))


def _check(path: Path) -> None:
    """Catch a broken file now, rather than after gigabytes of downloads."""
    source = read_bytes(path)
    if b"\0" in source:
        raise BadInput(f"{path} is not UTF-8 text, so Python cannot run it", "save it as UTF-8")
    try:
        tree = ast.parse(source, str(path))
    except SyntaxError as error:
        raise BadInput(f"{path}:{error.lineno or 1}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise BadInput(f"{path} is nested too deeply for Python") from None
    fields = ("name", "asname", "id")
    words = {getattr(node, field, None) for node in ast.walk(tree) for field in fields}
    if not words & {"make_step", "model", "*"}:
        raise BadInput(
            f"{path} defines neither make_step(precision) nor model()",
            "add one of them; `envmatrix run --help` shows both",
        )
