"""Reading a file that a user wrote: up to a limit, and in whichever encoding it has."""

from __future__ import annotations

from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.model import units

MAX_BYTES = 1_000_000
MAX_LISTING_BYTES = 20_000_000

# With every code page to choose from, UTF-8 with a few emoji is taken for one of them.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit:
        raise BadInput(f"{path} is over the limit of {units.size(limit)}")
    return data


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    from charset_normalizer import from_bytes

    decoded = from_bytes(read_bytes(path, limit), cp_isolation=_ENCODINGS, threshold=1).best()
    if decoded is None:
        raise BadInput(f"{path} is not a text file", "save it as UTF-8")
    return str(decoded)
