"""pylock.toml, the standard lock file of PEP 751."""

from __future__ import annotations

from dataclasses import replace

from envmatrix.formats.listings import data_files
from envmatrix.formats.listings.data_files import Table
from envmatrix.model.listing import Entry, Listing


def find(text: str, label: str) -> Listing | None:
    with data_files.reporting_damage(label):
        lock = data_files.toml_lock(text)
        if "lock-version" not in lock:
            return None
        if not str(lock["lock-version"]).startswith("1."):
            raise ValueError(f"only lock-version 1 is known, not {lock['lock-version']}")
        found = tuple(map(_entry, lock["packages"]))
        return Listing("pylock", found, requires_python=str(lock.get("requires-python", "")))


def _entry(package: Table) -> Entry:
    source = package.get("vcs") or package.get("archive") or package.get("directory") or {}
    location = source.get("url") or source.get("path")
    if "commit-id" in source:
        location = f"{source['type']}+{location}@{source['commit-id']}"
    files = [*package.get("wheels", ()), package.get("sdist", {})]
    hashes = [file.get("hashes", {}).get("sha256") for file in files]
    return replace(
        data_files.entry(package, location),
        marker=str(package.get("marker", "")),
        editable=bool(source.get("editable")),
        hashes=tuple(sha256 for sha256 in hashes if sha256),
    )
