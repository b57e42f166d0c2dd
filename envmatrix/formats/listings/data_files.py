"""What the readers of listings in JSON and TOML share: parsing, and the error for damage."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import tomli

from envmatrix.errors import BadInput
from envmatrix.model.listing import Entry
from envmatrix.model.secrets import redact
from envmatrix.stacks.names import canonical

Table = dict[str, Any]

JSON_ROWS = re.compile(r'\s*\[\s*\{\s*"')
TOML_PACKAGES = re.compile(r"^\s*\[\[packages?\]\]", re.M)


def json_rows(text: str) -> list[Table]:
    """The objects of a JSON list of objects. Any other text has none."""
    return list(json.loads(text)) if JSON_ROWS.match(text) else []


@lru_cache(maxsize=1)  # each reader of a TOML format asks in turn
def toml_lock(text: str) -> Table:
    """A TOML document that has `[[package]]` or `[[packages]]` tables. Any other text is empty."""
    if JSON_ROWS.match(text) or not TOML_PACKAGES.search(text):
        return {}
    return tomli.loads(text)


@contextmanager
def reporting_damage(label: str) -> Iterator[None]:
    """In this block a reader may take a document's layout for granted."""
    hint = "restore it, or export it again"
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{label} is damaged: {error}", hint) from None
    except (KeyError, TypeError, AttributeError):
        reason = "a package lacks its name, or a value is of the wrong kind"
        raise BadInput(f"{label} is damaged: {reason}", hint) from None


def entry(package: Table, location: str | None) -> Entry:
    """The entry for a table with a `name` and perhaps a `version`."""
    version = package.get("version")
    return Entry(
        canonical(package["name"]),
        str(version) if version else None,
        location=redact(location) if location else None,
    )
