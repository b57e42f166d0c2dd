"""Reading the user's own code, for what it tells before it is run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.formats import notebooks
from envmatrix.model.measurement import Command, Workload
from envmatrix.stacks.text_files import read_bytes

_MOST_FILES = 500
_IMPORT_LINE = re.compile(r"^\s*(?:from|import)\s.*", re.M)


def reads_precision(command: Command, folder: Path) -> bool:
    """Whether a command's arguments, its scripts or their local modules ask for the precision."""
    if any("{precision}" in argument for argument in command.arguments):
        return True
    texts = [*map(os.fsencode, command.arguments), *_sources(command.arguments, folder)]
    return any(b"ENVMATRIX_PRECISION" in text for text in texts)


def of_workloads(workloads: Sequence[Workload], folder: Path) -> list[bytes]:
    """The content of each file that the workloads run, started in a folder."""
    words = [word for workload in workloads for word in _words(workload)]
    return _sources(words, folder)


def files_of(workload: Workload, folder: Path) -> dict[str, bytes]:
    """The same for one workload, with each file's path from the folder."""
    return _files(_words(workload), folder)


def _words(workload: Workload) -> Sequence[str]:
    return workload.command.arguments if workload.command else [workload.path or ""]


def imported_names(workloads: Sequence[Workload], folder: Path) -> set[str]:
    """The words on the import lines of the user's code. Its modules are among them."""
    names = set()
    for source in of_workloads(workloads, folder):
        for line in _IMPORT_LINE.findall(source.decode(errors="replace")):
            names.update(re.findall(r"(?<![\w.])\w+", line.partition("#")[0]))
    return names


def _sources(arguments: Sequence[str], folder: Path) -> list[bytes]:
    return list(_files(arguments, folder).values())


def _files(arguments: Sequence[str], folder: Path) -> dict[str, bytes]:
    """The files that some arguments name, and the local ones that those name in turn."""
    found: dict[str, bytes] = {}
    to_search = [(" ".join(arguments), ".", arguments)]
    while to_search and len(found) < _MOST_FILES:
        text, beside, whole_words = to_search.pop()
        for path in _possible_paths(text, beside, whole_words):
            # Unlike Path.is_file, this takes a name that is too long for a file.
            if path in found or not os.path.isfile(folder / path):  # noqa: PTH113
                continue
            try:
                found[path] = _code(folder / path)
            except BadInput:  # too large, as a data set is
                continue
            source = found[path].decode(errors="replace")
            if not path.endswith(".sh"):
                source = " ".join(_IMPORT_LINE.findall(source))
            to_search.append((source, str(Path(path).parent), ()))
    return dict(sorted(found.items()))


def _code(path: Path) -> bytes:
    """A notebook's outputs are no part of its code."""
    if notebooks.is_notebook(path.name):
        return notebooks.code(path).encode(errors="replace")
    return read_bytes(path)


def _possible_paths(text: str, beside: str, whole_words: Sequence[str]) -> Iterator[str]:
    """Where a file would be, if a word of the text were the name of a module or a script."""
    for word in dict.fromkeys((*whole_words, *re.findall(r"[\w./-]+", text))):
        module = word.strip(".").replace(".", "/")
        names = [f"{module}.py", f"{module}/__init__.py", f"{module}/__main__.py"]
        if word in whole_words or word.endswith((".py", ".sh")):
            names.append(word)
        yield from {os.path.normpath(Path(root, name)) for root in (beside, ".") for name in names}
