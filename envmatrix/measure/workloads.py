"""Which workloads a command is about."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from envmatrix.errors import BadInput, suggest
from envmatrix.model.choices import BUILT_IN, MODELS
from envmatrix.model.measurement import Command, Workload
from envmatrix.stacks.text_files import read_bytes

_MOST_SOURCES = 500
_MENTIONS = re.compile(r"^\s*(?:from|import)\s.*", re.M)


def chosen(names: Sequence[str]) -> tuple[Workload, ...]:
    """The standard benchmark if none is named."""
    names = [each for name in names for each in (MODELS if name.lower() == "models" else [name])]
    workloads = list(dict.fromkeys(map(_workload, names or BUILT_IN)))
    short = [workload.name for workload in workloads]
    # Two files of one name are told apart by their folders.
    return tuple(
        Workload(os.path.relpath(w.path), w.path) if w.path and short.count(w.name) > 1 else w
        for w in workloads
    )


def of_command(command: Command) -> Workload:
    if command.extract and command.extract != "keras":
        try:
            re.compile(command.extract)
        except (re.error, RecursionError, OverflowError) as error:
            raise BadInput(
                f"--extract: not a regular expression: {error}",
                r"try --extract '([\d.]+) images/s', or --extract keras",
            ) from None
    # It may be a program in the stack, which is not on our own PATH.
    if (program := command.arguments[0]) in map(str, Path().glob("*.py")):
        raise BadInput(f"{program} is not a program", f"write it like -- python {program}")
    scripts = [word for word in command.arguments[1:] if word.endswith((".py", ".sh"))]
    return Workload(Path((*scripts, command.arguments[0])[0]).name, command=command)


def reads_precision(command: Command) -> bool:
    """Whether its arguments, its scripts or the local modules that they import mention it."""
    texts = [*map(os.fsencode, command.arguments), *_sources(command.arguments).values()]
    by_argument = any("{precision}" in argument for argument in command.arguments)
    return by_argument or any(b"ENVMATRIX_PRECISION" in text for text in texts)


def fingerprint(workloads: Sequence[Workload]) -> list[bytes]:
    """The user's code: a run is not resumed once that has changed."""
    words = [
        word for w in workloads for word in (w.command.arguments if w.command else [w.path or ""])
    ]
    return list(_sources(words).values())


def imports(workloads: Sequence[Workload]) -> set[str]:
    """The words on the import lines of the user's code, its modules among them."""
    lines = (
        _MENTIONS.findall(source.decode(errors="replace")) for source in fingerprint(workloads)
    )
    return {
        word
        for found in lines
        for line in found
        for word in re.findall(r"(?<![\w.])\w+", line.partition("#")[0])
    }


def _sources(words: Sequence[str]) -> dict[str, bytes]:
    """The scripts that some words name, and the local ones that those name in turn."""
    found: dict[str, bytes] = {}
    waiting = [(" ".join(words), ".", list(words))]
    while waiting and len(found) < _MOST_SOURCES:
        text, folder, whole = waiting.pop()
        for word in dict.fromkeys((*whole, *re.findall(r"[\w./-]+", text))):
            module = word.strip(".").replace(".", "/")
            names = [f"{module}.py", f"{module}/__init__.py", f"{module}/__main__.py"]
            names += [word] * (word in whole or word.endswith((".py", ".sh")))
            for path in {os.path.normpath(Path(root, n)) for root in (folder, ".") for n in names}:
                if path not in found and os.path.isfile(path):  # noqa: PTH113  (any word may be too long)
                    with suppress(BadInput):  # a data set, say
                        found[path] = read_bytes(Path(path))
                        source = found[path].decode(errors="replace")
                        lines = _MENTIONS.findall(source) if not path.endswith(".sh") else [source]
                        waiting.append((" ".join(lines), str(Path(path).parent), []))
    return dict(sorted(found.items()))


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
