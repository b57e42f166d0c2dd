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
from typing import NamedTuple

from envmatrix.model.image import PIN, ROOT, Layer, Recipe

LAYER_LABEL = "org.envmatrix.layer"

_BLOCK = 1 << 20
_END = bytes(2 * tarfile.BLOCKSIZE)


def describe(
    file: Path, recipe: Recipe, base: str, layers: Sequence[Layer], *, is_streamed: bool = False
) -> None:
    """Write a Dockerfile or an Apptainer definition, from the template with the file's name.

    If the context `is_streamed`, it refers to the layers as `stream` packs them.
    """
    import jinja2

    templates = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    templates.filters["quoted"] = _quoted
    text = (resources.files("envmatrix.images") / f"{file.name}.j2").read_text(encoding="utf-8")
    filled = templates.from_string(text).render(
        recipe=recipe,
        base=base,
        layers=layers,
        root=ROOT,
        pin=PIN,
        layer_label=LAYER_LABEL,
        is_streamed=is_streamed,
    )
    file.write_text(filled, encoding="utf-8")


def stream(context: Path, layers: Sequence[Layer]) -> Iterator[bytes]:
    """The context as a tar file in blocks, with all of it root's, and readable by any user.

    Each layer but the last is a tar file inside it, of what goes under ROOT. The engine stores a
    context before it builds, and one large file takes it far less time than many small ones.
    """
    pending = bytearray()
    for piece in _pieces(context, layers):
        pending += piece
        if len(pending) >= _BLOCK:
            yield bytes(pending)
            pending.clear()
    yield bytes(pending)


def copy(context: Path, target: Path) -> None:
    """Copy the folder, readable by any user, and sharing no file with the cache."""
    shutil.copytree(context, target, symlinks=True)
    for path in (target, *map(Path, _walk(target))):
        if not path.is_symlink():
            path.chmod(_mode(path.stat()))


class _TarMember(NamedTuple):
    """A member of a tar file is its header, and the first `size` bytes of the file at `path`."""

    header: bytes
    path: str
    size: int

    @property
    def length(self) -> int:
        return len(self.header) + self.size + len(_padding(self.size))


def _pieces(context: Path, layers: Sequence[Layer]) -> Iterator[bytes]:
    """`tarfile` could only write to a file, and a context may have many gigabytes."""
    *large, last = layers
    for layer in large:
        root = f"{context / layer.name}{ROOT}"
        members = [_member(path, path.removeprefix(f"{root}/")) for path in _walk(root)]
        archive = tarfile.TarInfo(f"{layer.name}.tar")
        archive.size = sum(member.length for member in members) + len(_END)
        yield archive.tobuf()
        yield from _archived(members)
    rest = [f"{context}/Dockerfile", f"{context}/{last.name}", *_walk(context / last.name)]
    yield from _archived([_member(path, path.removeprefix(f"{context}/")) for path in rest])


def _archived(members: Sequence[_TarMember]) -> Iterator[bytes]:
    for member in members:
        yield member.header
        if member.size:
            with open(member.path, "rb", buffering=0) as file:  # noqa: PTH123  (tens of thousands)
                while block := file.read(_BLOCK):
                    yield block
            yield _padding(member.size)
    yield _END


def _member(path: str, name: str) -> _TarMember:
    status = os.lstat(path)
    entry = tarfile.TarInfo(name)
    entry.mode = _mode(status)
    entry.mtime = int(status.st_mtime)
    if stat.S_ISLNK(status.st_mode):
        entry.type = tarfile.SYMTYPE
        entry.linkname = str(Path(path).readlink())
    elif stat.S_ISDIR(status.st_mode):
        entry.type = tarfile.DIRTYPE
    else:
        entry.size = status.st_size
    return _TarMember(entry.tobuf(), path, entry.size)


def _padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)


def _walk(folder: str | Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders.sort()
        yield from (f"{parent}/{name}" for name in sorted(folders + files))


def _mode(status: os.stat_result) -> int:
    return 0o755 if status.st_mode & stat.S_IXUSR else 0o644


def _quoted(text: str) -> str:
    """Quote a value for a Dockerfile, which has no way to write a line break."""
    assert text.isprintable()
    return '"' + re.sub(r'["\\$]', r"\\\g<0>", text) + '"'
