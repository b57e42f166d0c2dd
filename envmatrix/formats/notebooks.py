"""A Jupyter notebook as a Python script: its code cells in their order, without IPython."""

from __future__ import annotations

import ast
import json
import re
import textwrap
import warnings
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.stacks.text_files import MAX_BYTES, read_bytes

SUFFIX = ".ipynb"

_MAX_NOTEBOOK_BYTES = 100_000_000  # its outputs may be pictures
_MOST_MAGICS = 200  # in one cell
_CELL_MAGICS_OF_PYTHON = ("time", "timeit", "capture", "prun")
_LINE_MAGIC = re.compile(
    r"(?P<indent>\s*)(?P<target>[\w., ]+=\s*)?(?P<mark>[%!])(?P<name>\w*)(?P<rest>.*)"
)
_HELP = re.compile(r"(?P<indent>\s*)(\?+[\w.*]+|[\w.*]+\?+)\s*")
_FUTURE = re.compile(r"^from __future__ import [\w, ]+", re.M)
# What a kernel provides. Its `get_ipython()` takes any call, and does nothing.
_KERNEL = """\
def display(*values, **options): print(*values)
def get_ipython(): return __import__('unittest.mock').mock.MagicMock()
__import__('os').chdir({folder!a})
__import__('sys').path.insert(0, {folder!a})
"""


def is_notebook(path: str) -> bool:
    return path.lower().endswith(SUFFIX)


def as_script(path: Path) -> str:
    """Python that does what the notebook does, in the notebook's own folder as a kernel would."""
    source = code(path)
    futures = "".join(f"{line}\n" for line in _FUTURE.findall(source))  # they must come first
    kernel = _KERNEL.format(folder=str(path.absolute().parent))
    return futures + kernel + _FUTURE.sub("pass", source)


def code(path: Path) -> str:
    """The code of a notebook's cells. Its shell lines and most of its magics are left out."""
    cells = _code_cells(path)
    if sum(map(len, cells.values())) > MAX_BYTES:
        raise BadInput(f"{path} has over {MAX_BYTES:,} characters of code")
    parts = [
        f"# Cell {number}\n{_python(cell, f'{path}, cell {number}')}\n"
        for number, cell in cells.items()
        if cell.strip()
    ]
    if not parts:
        raise BadInput(f"{path} has no cell with code")
    return "".join(parts)


def _code_cells(path: Path) -> dict[int, str]:
    """The text of each code cell, by its number among all the cells."""
    hint = "open it in Jupyter, and save it again"
    try:
        document = json.loads(read_bytes(path, _MAX_NOTEBOOK_BYTES))
    except json.JSONDecodeError as error:
        raise BadInput(f"{path}:{error.lineno}: not a notebook: {error.msg}", hint) from None
    except (ValueError, RecursionError):
        raise BadInput(f"{path} is not a notebook: it is not JSON in UTF-8", hint) from None
    cells = document.get("cells") if isinstance(document, dict) else None
    if not isinstance(cells, list) or not all(isinstance(cell, dict) for cell in cells):
        raise BadInput(f"{path} is not a notebook of format 4: it has no list of cells", hint)
    found = {}
    for number, cell in enumerate(cells, start=1):
        if cell.get("cell_type") == "code":
            source = cell.get("source", "")
            pieces = source if isinstance(source, list) else [source]
            if not all(isinstance(piece, str) for piece in pieces):
                raise BadInput(f"{path}, cell {number}: its source is not text", hint)
            found[number] = re.sub(r"\r\n?", "\n", "".join(pieces))
    return found


def _python(cell: str, where: str) -> str:
    """Only a line at which Python stumbles is taken for a magic: `%` may go on an expression."""
    lines = textwrap.dedent(cell).lstrip("\n").split("\n")
    if cell_magic := re.match(r"%%(\w*)", lines[0]):
        if cell_magic[1] not in _CELL_MAGICS_OF_PYTHON:
            return ""
        lines[0] = ""
    for _ in range(_MOST_MAGICS):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                ast.parse("\n".join(lines))
        except SyntaxError as error:
            if not _replace_magic(lines, (error.lineno or 1) - 1):
                raise BadInput(f"{where}, line {error.lineno or 1}: {error.msg}") from None
        except (ValueError, RecursionError, MemoryError):
            raise BadInput(f"{where}: Python cannot read it") from None
        else:
            return "\n".join(lines)
    raise BadInput(f"{where} has over {_MOST_MAGICS} magics and shell lines")


def _replace_magic(lines: list[str], position: int) -> bool:
    """Put Python in the place of the magic at a line. False if there is none."""
    line = lines[position] if position < len(lines) else ""
    if asks_help := _HELP.fullmatch(line):
        lines[position] = f"{asks_help['indent']}pass"
        return True
    following = position + 1
    while line.endswith("\\") and following < len(lines):
        line = line[:-1] + lines[following]
        lines[following] = ""
        following += 1
    magic = _LINE_MAGIC.fullmatch(line)
    if not magic:
        return False
    name = magic["name"] if magic["mark"] == "%" else ""
    lines[position] = magic["indent"] + (magic["target"] or "") + _meaning(name, magic["rest"])
    return True


def _meaning(magic: str, rest: str) -> str:
    """Python for a magic that bears on the training. Any other is an empty output."""
    rest = rest.strip()
    variable = re.fullmatch(r"(\w+)(?:\s*=\s*|\s+)(.*)", rest)
    if magic == "time" and rest:
        return rest
    if magic in ("env", "set_env") and variable:
        return f"__import__('os').environ[{variable[1]!a}] = {variable[2]!a}"
    if magic == "cd" and rest:
        folder = rest.strip("'\"")
        return f"__import__('os').chdir(__import__('os').path.expanduser({folder!a}))"
    if magic == "run" and rest.endswith(".py"):
        return f"globals().update(__import__('runpy').run_path({rest!a}, run_name='__main__'))"
    return "[]"
