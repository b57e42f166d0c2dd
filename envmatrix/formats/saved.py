"""Reading a file that is named as a stack."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from envmatrix.formats import pins
from envmatrix.model.listing import Listing
from envmatrix.model.pin import Pin
from envmatrix.model.stack import Saved
from envmatrix.stacks.text_files import MAX_LISTING_BYTES, read_text


def read(saved: Saved) -> Pin | Listing:
    path = Path(saved.path)
    text = read_text(path, MAX_LISTING_BYTES) if path.is_file() else _piped(path)
    if saved.revision is None and pins.is_pin(text):
        return pins.loads(text, saved.label, saved.folder)
    from envmatrix.formats.listings import reader

    return reader.parse(text, saved.label, saved.revision)


@cache
def _piped(path: Path) -> str:
    """`<(pip freeze)` can be read only once."""
    return read_text(path, MAX_LISTING_BYTES)
