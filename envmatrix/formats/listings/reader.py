"""Reading whatever describes an environment, told apart by its content."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.formats.listings import data_files, environment_yaml, history, pasted, unsupported
from envmatrix.model import versions
from envmatrix.model.listing import Listing

MAX_ENTRIES = 20_000

# Colours, invisible characters, and the quoting of a reply.
_DRESSING = re.compile(r"\x1b\[[0-9;]*m|[\ufeff\u200b]|^(?:> ?)+", re.M)
_PYTHON = re.compile(r"(?<![\w-])python[ -]?3\.?([6-9]|1\d)\b", re.I)


def parse(text: str, label: str, revision: int | None = None) -> Listing:
    text = _DRESSING.sub("", "\n".join(text.splitlines())).replace("\N{NO-BREAK SPACE}", " ")
    listing = history.find(text, label, revision)
    if revision is not None and not listing:
        raise BadInput(f"{label} has no revisions", "name a conda environment's folder")
    if re.search(r"^axes\s*:", text, re.M | re.I):
        raise BadInput(f"{label} is a matrix, not a stack", f"use --matrix {label}")
    if Path(label).suffix in (".py", ".ipynb"):
        raise BadInput(
            f"{label} is code, not a stack",
            f"use -- python {label} for a script, or --workload {label} if it only defines a model",
        )
    listing = listing or data_files.find(text, label) or _in_text(text, label)
    if not listing or not listing.entries:
        raise BadInput(f"{label} lists no packages", f"give {unsupported.EXPECTED}")
    if len(listing.entries) > MAX_ENTRIES:
        raise BadInput(f"{label} is over the limit of {MAX_ENTRIES} packages")
    if versions.is_outsized(repr(listing)):
        raise BadInput(f"{label} is damaged: it has a number that is too long")
    if odd := next((e for e in listing.entries if not str(e).isprintable()), None):
        raise BadInput(f"{label} is damaged: {str(odd)[:80]!r} cannot be a package")
    # A lock file names Pythons in its conditions, and not as the one that was used.
    mention = None if listing.shape.endswith("lock") else _PYTHON.search(text)
    return replace(listing, python=mention and f"3.{mention[1]}")


def _in_text(text: str, label: str) -> Listing | None:
    """These readers skip the lines that they do not know, so no other format may reach them."""
    unsupported.refuse(text, label)
    return environment_yaml.find(text, label) or pasted.find(text, label)
