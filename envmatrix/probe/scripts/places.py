"""Telling from a script's stack whether it is still within its training loop."""

from __future__ import annotations

import ast
import functools
import linecache
import warnings
from types import CodeType, FrameType, TracebackType
from typing import List, Tuple

# The code and the line of each call, the outermost first. Frames would keep their tensors alive.
Place = List[Tuple[CodeType, int]]


def of_frame(frame: FrameType | None) -> Place:
    place = []
    while frame:
        place.append((frame.f_code, frame.f_lineno))
        frame = frame.f_back
    return place[::-1]


def of_traceback(entry: TracebackType | None) -> Place:
    place = []
    while entry:
        place.append((entry.tb_frame.f_code, entry.tb_lineno))
        entry = entry.tb_next
    return place


def is_in_loop(place: Place, step: Place) -> bool:
    """Whether a `for` or a `while` may lead from a place back to that of the last step."""
    shared = []  # the calls that both are within, each with its line in the one and in the other
    for (code, line), (step_code, step_line) in zip(place, step):
        if code is not step_code:
            break
        shared.append((code, line, step_line))
        if line != step_line:
            break
    if not shared:
        return False
    last_code, line, step_line = shared[-1]
    if line != step_line and _loops(last_code.co_filename) is None:
        return True  # there is no telling
    below = step[len(shared) - 1 :]
    if not _is_library(last_code) and any(_encloses(code, line, line) for code, line in below):
        # The script has its loop, so those of a library that called its `main` lead to no step.
        shared = [call for call in shared if not _is_library(call[0])]
    return any(_encloses(*call) for call in shared)


def _encloses(code: CodeType, line: int, other_line: int) -> bool:
    return any(line in loop and other_line in loop for loop in _loops(code.co_filename) or ())


def _is_library(code: CodeType) -> bool:
    return "-packages/" in code.co_filename


def read_ahead(step: Place) -> None:
    """Parse the files of a place now, so that no timed step pays for that."""
    for code, _ in step:
        _loops(code.co_filename)


@functools.lru_cache(maxsize=None)
def _loops(file: str) -> list[range] | None:
    """The lines of each loop in a file. None if it has no source, as with `python -c`."""
    source = "".join(linecache.getlines(file))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return None
    if not source:
        return None
    kinds = (ast.For, ast.While, ast.ListComp, ast.DictComp, ast.GeneratorExp)
    return [_lines(node) for node in ast.walk(tree) if isinstance(node, kinds)]


def _lines(loop: ast.AST) -> range:
    lines: list[int] = [vars(node)["lineno"] for node in ast.walk(loop) if "lineno" in vars(node)]
    return range(min(lines), max(lines) + 1)
