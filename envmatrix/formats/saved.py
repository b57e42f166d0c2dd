"""Reading a file that is named as a stack."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.formats import pins
from envmatrix.model.listing import Listing
from envmatrix.model.pin import Pin
from envmatrix.model.stack import Saved
from envmatrix.stacks.text_files import MAX_LISTING_BYTES, read_text


def read(saved: Saved) -> Pin | Listing:
    path = Path(saved.path)
    text = read_text(path, MAX_LISTING_BYTES) if path.is_file() else _piped(path)
    if saved.revision is None and pins.is_pin(text):
        if saved.groups:
            raise BadInput(f"{saved.label} is a pin, so it has no groups", "leave the brackets out")
        return pins.loads(text, saved.label, saved.folder)
    from envmatrix.formats.listings import reader

    # /dev/stdin is a regular file if the shell redirects one to it.
    folder = saved.folder if path.is_file() and path.parts[:2] != ("/", "dev") else None
    return reader.parse(text, saved.label, saved.revision, folder=folder, groups=saved.groups)


@cache
def _piped(path: Path) -> str:
    """`<(pip freeze)` can be read only once."""
    return read_text(path, MAX_LISTING_BYTES)
