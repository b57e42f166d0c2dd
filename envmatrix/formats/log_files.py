"""Reading a saved log, which may be of any size, compressed, and have any bytes in it."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from envmatrix.errors import BadInput

_BLOCK = 1_000_000
# By the first bytes of a file, since a pipe has no name.
_MODULES = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_NOT_READ = {b"\x28\xb5\x2f\xfd": "zstd -dc", b"PK\x03\x04": "unzip -p"}


def read_blocks(path: Path) -> Iterator[str]:
    """The text, in blocks of whole lines."""
    try:
        with path.open("rb") as stored:
            file = _decompressed(stored, path)
            is_wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            text = io.TextIOWrapper(file, "utf-16" if is_wide else "utf-8-sig", "replace")
            while block := text.read(_BLOCK):
                yield block + text.readline(_BLOCK)
    except BadInput:
        raise
    except Exception as error:  # each decompressor has errors of its own
        raise BadInput(
            f"cannot read {path}: {getattr(error, 'strerror', error) or error}"
        ) from None


def _decompressed(stored: io.BufferedReader, path: Path) -> io.BufferedReader:
    start = stored.peek(8)
    for signature, command in _NOT_READ.items():
        if start.startswith(signature):
            raise BadInput(
                f"{path} is compressed in a way that envmatrix does not read",
                f"try `{command} FILE | envmatrix doctor --log -`",
            )
    for signature, module in _MODULES.items():
        if start.startswith(signature):
            return io.BufferedReader(import_module(module).open(stored))
    return stored
