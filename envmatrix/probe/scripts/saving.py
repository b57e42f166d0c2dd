"""Keeping a script that is only being measured from saving over the results of a real run."""

from __future__ import annotations

import builtins
import functools
import io
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import steps
from .hooks import harmless, wrap

# Compilers and libraries write here as they work: in caches, and in temporary files.
_CACHE = re.compile(r"^/(dev|proc)/|/__pycache__/|/\.(cache|config|keras|triton|nv)/")
_TEMPORARY = re.compile(r"(tmp\w{8}|__autograph|torchinductor|pymp-|envmatrix-)")

_NOT_FOUND = re.compile(r"not ?found|no (such )?file|unable to open|not exist|failed to find", re.I)

_is_training = False
_has_skipped = False


def begin() -> None:
    """The first step has ended. What a script saves before that, it may need."""
    global _is_training
    _is_training = True
    builtins.open = io.open = _Open(io.open)
    wrap(Path, "open", _open_path)
    for owner, name in ((os, "system"), (shutil, "move"), (shutil, "copytree")):
        wrap(owner, name, _announced)


def guard(owner: Any, name: str) -> None:
    """Once training has begun, this function or method saves nothing to a path."""
    wrap(owner, name, _save)


def is_allowed(path: Any) -> bool:
    """Whether a model may be saved there. If the script's loop is over, it is stopped here."""
    if not _is_training or _is_scratch(path):
        return True
    _announce()
    note_skipped()
    return False


def note_skipped() -> None:
    global _has_skipped
    _has_skipped = True


def may_have_caused(error: BaseException) -> bool:
    """Whether an exception may be that of loading what the script was kept from saving."""
    return _has_skipped and bool(_NOT_FOUND.search(f"{type(error).__name__} {error}"))


def _save(original: Callable[..., Any], *given: Any, **named: Any) -> Any:
    paths = [value for value in (*given, *named.values()) if isinstance(value, (str, os.PathLike))]
    return original(*given, **named) if not paths or is_allowed(paths[0]) else None


def _announced(original: Callable[..., Any], *given: Any, **named: Any) -> Any:
    _announce()
    return original(*given, **named)


def _announce() -> None:
    with harmless("stop the script before it saves"):
        steps.observer.before_save()


class _Open:
    """This stands for `open`. A function would turn into a method where a class keeps it."""

    def __init__(self, original: Callable[..., Any]) -> None:
        self._original = original
        functools.update_wrapper(self, original)

    def __call__(self, file: Any, mode: str = "r", *given: Any, **named: Any) -> Any:
        _before_open(file, mode)
        return self._original(file, mode, *given, **named)

    def __reduce__(self) -> str:
        return "open"


def _open_path(
    original: Callable[..., Any], path: Path, mode: str = "r", *given: Any, **named: Any
) -> Any:
    _before_open(path, mode)
    return original(path, mode, *given, **named)


def _before_open(file: Any, mode: Any) -> None:
    is_written = isinstance(mode, str) and not set(mode).isdisjoint("wax+")
    if is_written and isinstance(file, (str, bytes, os.PathLike)) and not _is_scratch(file):
        _announce()


def _is_scratch(file: Any) -> bool:
    """Whether a path is one where no result is kept. Any in the working folder may be one."""
    path = os.path.abspath(os.fsdecode(file))  # noqa: PTH100
    with harmless("tell where the script writes"):
        folder = f"{Path.cwd()}/"
        if path.startswith(folder):
            return bool(_CACHE.search(f"/./{path[len(folder) :]}"))
        temporary = tempfile.gettempdir()
        if f"{path}/".startswith(f"{temporary}/"):
            return path == temporary or bool(_TEMPORARY.match(path, len(temporary) + 1))
    return bool(_CACHE.search(path))
