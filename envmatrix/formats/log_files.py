"""Reading a saved log, which may be of any size, compressed, and have any bytes in it."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from envmatrix.errors import BadInput

_BLOCK_SIZE = 1_000_000
# A compression is told by the first bytes, since a pipe has no name.
_DECOMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_EXTERNAL_COMMANDS = {b"\x28\xb5\x2f\xfd": "zstd -dc", b"PK\x03\x04": "unzip -p"}


def read_blocks(path: Path) -> Iterator[str]:
    """The text, in blocks of whole lines."""
    try:
        with path.open("rb") as stored:
            file = _decompressed(stored, path)
            is_wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            text = io.TextIOWrapper(file, "utf-16" if is_wide else "utf-8-sig", "replace")
            while block := text.read(_BLOCK_SIZE):
                yield block + text.readline(_BLOCK_SIZE)
    except BadInput:
        raise
    except Exception as error:  # each decompressor has errors of its own
        reason = getattr(error, "strerror", None) or error
        raise BadInput(f"cannot read {path}: {reason}") from None


def _decompressed(stored: io.BufferedReader, path: Path) -> io.BufferedReader:
    start = stored.peek(8)
    for signature, command in _EXTERNAL_COMMANDS.items():
        if start.startswith(signature):
            raise BadInput(
                f"{path} is compressed in a way that envmatrix does not read",
                f"try `{command} FILE | envmatrix doctor --log -`",
            )
    for signature, module in _DECOMPRESSORS.items():
        if start.startswith(signature):
            return io.BufferedReader(import_module(module).open(stored))
    return stored
