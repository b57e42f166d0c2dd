"""uv.lock."""

from __future__ import annotations

import re
from dataclasses import replace

from envmatrix.formats.listings import data_files
from envmatrix.formats.listings.data_files import Table
from envmatrix.model.listing import Entry, Listing

_LOCATION_KEYS = ("git", "url", "path", "directory", "editable", "virtual")


def find(text: str, label: str) -> Listing | None:
    with data_files.reporting_damage(label):
        lock = data_files.toml_lock(text)
        requires_python = str(lock.get("requires-python", ""))
        # Other tools' locks, such as Cargo.lock, have `[[package]]` tables too.
        is_from_uv = requires_python or lock.get("version") == 1
        if not is_from_uv or not lock.get("package"):
            return None
        found = tuple(map(entry, lock["package"]))
        return Listing("uv-lock", found, requires_python=requires_python)


def entry(package: Table) -> Entry:
    """The entry for one `[[package]]` table. Poetry's tables are so alike that it reads both."""
    source = package.get("source", {})
    files = [*package.get("wheels", ()), *package.get("files", ()), package.get("sdist", {})]
    return replace(
        data_files.entry(package, _location(source)),
        marker=" or ".join(f"({marker})" for marker in package.get("resolution-markers", ())),
        editable=bool(source.keys() & {"editable", "virtual"}),
        hashes=tuple(file["hash"].removeprefix("sha256:") for file in files if "hash" in file),
    )


def _location(source: Table) -> str | None:
    """Where a package comes from, unless that is an index."""
    if "git" in source:
        repository = re.split("[?#]", source["git"])[0]
        commit = source["git"].rpartition("#")[2]
        return f"git+{repository}@{commit}"
    if source.get("type") == "legacy":  # Poetry's word for an index, which has a `url` too
        return None
    return next((source[key] for key in _LOCATION_KEYS if key in source), None)
