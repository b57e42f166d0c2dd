"""Which workloads a command is about."""

from __future__ import annotations

import ast
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from envmatrix.analysis import extracted
from envmatrix.errors import BadInput, suggest
from envmatrix.model.choices import BUILT_IN, MODELS, Metric
from envmatrix.model.measurement import Command, Workload
from envmatrix.stacks.text_files import read_bytes


def chosen(names: Sequence[str]) -> tuple[Workload, ...]:
    """The workloads of these names and files, or the standard benchmark if there are none."""
    expanded: list[str] = []
    for name in names:
        expanded += MODELS if name.lower() == "models" else [name]
    workloads = list(dict.fromkeys(map(_workload, expanded or BUILT_IN)))
    uses = Counter(workload.name for workload in workloads)
    for position, workload in enumerate(workloads):
        if workload.path and uses[workload.name] > 1:  # their folders tell such files apart
            workloads[position] = Workload(os.path.relpath(workload.path), workload.path)
    return tuple(workloads)


def of_command(command: Command, metric: Metric = "time") -> Workload:
    if command.extract and command.extract not in ("keras", "tqdm", "steps"):
        try:
            re.compile(command.extract)
        except (re.error, RecursionError, OverflowError) as error:
            raise BadInput(
                f"--extract: not a regular expression: {error}",
                r"try --extract '([\d.]+) images/s', or --extract steps",
            ) from None
        if metric == "time" and (score := extracted.score_named_by(command.extract)):
            raise extracted.not_a_time(score)
    program, *arguments = command.arguments
    # Whether it exists cannot be checked: it may be in the stack, and not on our own PATH.
    if program in map(str, Path().glob("*.py")):
        raise BadInput(f"{program} is not a program", f"write it like -- python {program}")
    script = next((word for word in arguments if word.endswith((".py", ".sh"))), program)
    return Workload(Path(script).name, command=command)


def _workload(name: str) -> Workload:
    if name.lower() in (*BUILT_IN, *MODELS):
        return Workload(name.lower())
    if not name.endswith(".py") and not os.path.isfile(name):  # noqa: PTH113
        raise BadInput(
            f"unknown workload {name!r}", suggest(name, (*BUILT_IN, *MODELS, "models", "FILE.py"))
        )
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
