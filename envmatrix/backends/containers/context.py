"""A build context: the file that describes an image, and its layers' folders."""

from __future__ import annotations

import os
import re
import shutil
import stat
import tarfile
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path

from envmatrix.model.image import PIN, ROOT, Layer, Recipe

LAYER_LABEL = "org.envmatrix.layer"

_BLOCK = 1 << 20


def describe(file: Path, recipe: Recipe, base: str, layers: Sequence[Layer]) -> None:
    """Write a Dockerfile or an Apptainer definition, from the template with the file's name."""
    import jinja2

    templates = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    templates.filters["quoted"] = _quoted
    text = (resources.files("envmatrix.images") / f"{file.name}.j2").read_text(encoding="utf-8")
    filled = templates.from_string(text).render(
        recipe=recipe, base=base, layers=layers, root=ROOT, pin=PIN, layer_label=LAYER_LABEL
    )
    file.write_text(filled, encoding="utf-8")


def stream(context: Path) -> Iterator[bytes]:
    """The folder as a tar file in blocks, with all of it root's, and readable by any user.

    `tarfile` could only write it to a file, and a context may have many gigabytes.
    """
    pending = bytearray()
    for path in _walk(context):
        member = _tar_member(context, path)
        pending += member.tobuf()
        if member.size:
            with path.open("rb") as file:
                while block := file.read(_BLOCK):
                    pending += block
                    if len(pending) >= _BLOCK:
                        yield bytes(pending)
                        pending.clear()
            pending += bytes(-member.size % tarfile.BLOCKSIZE)
    yield bytes(pending) + bytes(2 * tarfile.BLOCKSIZE)


def copy(context: Path, target: Path) -> None:
    """Copy the folder, readable by any user, and sharing no file with the cache."""
    shutil.copytree(context, target, symlinks=True)
    for path in (target, *_walk(target)):
        if not path.is_symlink():
            path.chmod(_mode(path.stat()))


def _tar_member(context: Path, path: Path) -> tarfile.TarInfo:
    status = path.lstat()
    member = tarfile.TarInfo(str(path.relative_to(context)))
    member.mode = _mode(status)
    member.mtime = int(status.st_mtime)
    if path.is_symlink():
        member.type = tarfile.SYMTYPE
        member.linkname = str(path.readlink())
    elif path.is_dir():
        member.type = tarfile.DIRTYPE
    else:
        member.size = status.st_size
    return member


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders.sort()
        yield from (Path(parent, name) for name in sorted(folders + files))


def _mode(status: os.stat_result) -> int:
    return 0o755 if status.st_mode & stat.S_IXUSR else 0o644


def _quoted(text: str) -> str:
    """Quote a value for a Dockerfile, which has no way to write a line break."""
    assert text.isprintable()
    return '"' + re.sub(r'["\\$]', r"\\\g<0>", text) + '"'
